// The operations that are one instruction, or nearly. Integers wrap.
// Narrow floats go through float32, which has enough extra bits that rounding twice does no harm.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <Vector V>
V add(V x, V y) {
  return x + y;
}
template <Vector V>
V subtract(V x, V y) {
  return x - y;
}
template <Vector V>
V multiply(V x, V y) {
  return x * y;
}
template <FloatVector V>
V divide(V x, V y) {
  return x / y;
}
template <Vector V>
V negative(V x) {
  return -x;
}
template <Vector V>
V square(V x) {
  return x * x;
}
template <FloatVector V>
V reciprocal(V x) {
  return 1.0 / x;
}

// Dividing twice, since y^2 may overflow or vanish. A subnormal x / y has too few bits to divide
// again, but then y is far enough from zero to be squared.
template <FloatVector V>
V divide_derivative_y(V x, V y) {
  constexpr double kLeastNormal = kSame<V, F32> ? 0x1p-126 : 0x1p-1022;
  const V quotient = x / y;
  const V result = -quotient / y;
  const auto coarse = (abs(quotient) < kLeastNormal) & (abs(y) < 1.0) & (x != 0.0);
  if (any(coarse)) [[unlikely]] {
    return select(coarse, -x / (y * y), result);
  }
  return result;
}

template <FloatVector V>
V reciprocal_derivative(V x) {
  return -1.0 / x / x;
}

// Adding zero turns -0, where the slope is +inf too, into +0.
template <FloatVector V>
V sqrt_derivative(V x) {
  return 0.5 / (sqrt(x) + 0.0);
}

JAX_OPS_OP(20, add, 2, kCheap);
JAX_OPS_OP(21, subtract, 2, kCheap);
JAX_OPS_OP(22, multiply, 2, kCheap);
JAX_OPS_OP(23, divide, 2, kCheap);
JAX_OPS_OP(24, negative, 1, kCheap);
JAX_OPS_OP(25, square, 1, kCheap);
JAX_OPS_OP(26, reciprocal, 1, kCheap);
JAX_OPS_OP(27, sqrt, 1, kCheap);
JAX_OPS_OP(28, divide_derivative_y, 2, kCheap);
JAX_OPS_OP(29, reciprocal_derivative, 1, kCheap);
JAX_OPS_OP(30, sqrt_derivative, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
