// atan x is the angle of the point (1, x).
#pragma once

#include "math/common/rounding.h"
#include "math/trigonometric/atan2.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, atan x rounds to pi/2.
inline constexpr double kAtanLimit = 0x1p60;

inline Octant<F64> fold_slope(F64 x) {
  const F64 size = abs(x);
  return {min(1.0, size), clamp(size, 1.0, kAtanLimit), select(size > 1.0, -1.0, 0.0)};
}

inline F64 atan(F64 x) { return copysign(octant_angle(fold_slope(x)), x); }

inline F64 atan_estimate(F64 x) { return copysign(octant_angle_estimate(fold_slope(x)), x); }

inline Pair atan_precise(F64 x) { return atan2_precise(Pair(x), Pair(F64(1.0))); }

template <ShortFloat V>
V atan(V x) {
  return correctly_rounded<atan_estimate, 36, atan, atan_precise>(x);
}

// 1 / (1 + x^2), scaled so that the square overflows only where the result is zero.
template <FloatVector V>
V atan_derivative(V x) {
  const V scaled = x * 0x1p-32;
  return 0x1p-64 / fma(scaled, scaled, V(0x1p-64));
}

JAX_OPS_OP(165, atan, 1, kCostly);
JAX_OPS_OP(175, atan_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
