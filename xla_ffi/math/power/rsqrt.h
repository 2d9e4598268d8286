// 1 / sqrt(x): the rounded quotient y, and one Newton step y + (y / 2)(1 - x y^2).
#pragma once

#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// 1 - x y^2, which is NaN where y is zero or infinite. Forming x y first keeps all in range.
template <FloatVector V>
V rsqrt_residual(V x, V y) {
  const V root = x * y;
  return fma(fma(-x, y, root), y, fma(-root, y, 1.0));
}

inline F64 rsqrt(F64 x) {
  const F64 y = 1.0 / sqrt(x);
  const F64 residual = rsqrt_residual(x, y);
  return select(isnan(residual), y, fma(0.5 * y, residual, y));
}

inline Pair rsqrt_precise(F64 x) { return Pair(F64(1.0)) / sqrt(Pair(x)); }

// The residual is under 2^-22, so its rounding errors and the term left out are under 2^-43.
inline F32 rsqrt(F32 x) {
  const F32 y = 1.0 / sqrt(x);
  const F32 residual = rsqrt_residual(x, y);
  auto [value, doubtful] = try_correction(y, 0.5 * y, residual, 0x1p-42);
  return settled<rsqrt, rsqrt_precise, F32>({select(isnan(residual), y, value), doubtful}, x);
}

template <NarrowFloat V>
V rsqrt(V x) {
  return settle_doubt<rsqrt, rsqrt_precise>(x);
}

// Dividing twice, since x sqrt(x) may overflow or vanish.
template <FloatVector V>
V rsqrt_derivative(V x) {
  return -0.5 / sqrt(x) / x;
}

JAX_OPS_OP(140, rsqrt, 1, kCostly);
JAX_OPS_OP(141, rsqrt_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
