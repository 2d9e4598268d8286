// Comparisons. All but not_equal are false on NaN.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <Vector V>
typename V::Truth equal(V x, V y) {
  return x == y;
}
template <Vector V>
typename V::Truth not_equal(V x, V y) {
  return x != y;
}
template <Vector V>
typename V::Truth less(V x, V y) {
  return x < y;
}
template <Vector V>
typename V::Truth less_equal(V x, V y) {
  return x <= y;
}
template <Vector V>
typename V::Truth greater(V x, V y) {
  return x > y;
}
template <Vector V>
typename V::Truth greater_equal(V x, V y) {
  return x >= y;
}

JAX_OPS_OP(60, equal, 2, kCheap);
JAX_OPS_OP(61, not_equal, 2, kCheap);
JAX_OPS_OP(62, less, 2, kCheap);
JAX_OPS_OP(63, less_equal, 2, kCheap);
JAX_OPS_OP(64, greater, 2, kCheap);
JAX_OPS_OP(65, greater_equal, 2, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
