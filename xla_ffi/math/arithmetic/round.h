// Rounding to an integer, which leaves an integer dtype as it is.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
V ceil(V x) {
  return -floor(-x);
}

template <IntegerVector V>
V floor(V x) {
  return x;
}
template <IntegerVector V>
V ceil(V x) {
  return x;
}
template <IntegerVector V>
V trunc(V x) {
  return x;
}

JAX_OPS_OP(39, floor, 1, kCheap);
JAX_OPS_OP(40, ceil, 1, kCheap);
JAX_OPS_OP(41, trunc, 1, kCheap);
JAX_OPS_OP(42, rint, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
