// IEEE 754 maximum and minimum: NaN wins, and -0 is below +0.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

// The two orders differ only on NaN and on zeros of opposite sign, which their bits settle.
template <FloatVector V>
V minimum(V x, V y) {
  return from_bits(to_bits(min(x, y)) | to_bits(min(y, x)));
}
template <FloatVector V>
V maximum(V x, V y) {
  return -minimum(-x, -y);
}

template <IntegerVector V>
V minimum(V x, V y) {
  return select(x < y, x, y);
}
template <IntegerVector V>
V maximum(V x, V y) {
  return select(x > y, x, y);
}

template <Vector V>
V clip(V x, V low, V high) {
  return minimum(maximum(x, low), high);
}

// A tie shares the derivative equally.
template <FloatVector V>
V maximum_derivative_x(V x, V y) {
  return select(x > y, 1.0, select(x == y, V(0.5), 0.0));
}

JAX_OPS_OP(35, maximum, 2, kCheap);
JAX_OPS_OP(36, minimum, 2, kCheap);
JAX_OPS_OP(37, clip, 3, kCheap);
JAX_OPS_OP(38, maximum_derivative_x, 2, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
