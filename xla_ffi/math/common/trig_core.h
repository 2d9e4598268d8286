// The sine and cosine from one reduction x = k pi/2 + r, at three precisions.
#pragma once

#include "math/common/angle_reduction.h"
#include "math/common/polynomial.h"
#include "math/common/rounding.h"
#include "math/constants/sincos.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Value>
struct SinCosOf {
  Value sin, cos;
};
using SinCos = SinCosOf<F64>;

// From the sine and cosine of r to those of k pi/2 + r.
template <class Value>
SinCosOf<Value> rotate_to_quadrant(const ReducedAngle& angle, Value sin_r, Value cos_r) {
  return {flip_sign(select(angle.is_odd(), cos_r, sin_r), from_bits(angle.quadrant << 62)),
          flip_sign(select(angle.is_odd(), sin_r, cos_r), from_bits((angle.quadrant + 1) << 62))};
}

// Each under 1 ULP, for any float64.
inline SinCos sincos(F64 x) {
  const ReducedAngle angle = reduce_angle(abs(x));
  auto [r, r_lo] = angle.r;
  const F64 z = r * r;
  const F64 minus_half_r = r * -0.5;
  const F64 cos_hi = fma(minus_half_r, r, 1.0);
  const F64 cos_lo = fma(-r, r_lo, fma(minus_half_r, r, 1.0 - cos_hi));
  const F64 cos_r = cos_hi + fma(z * z, horner(z, kCosTail), cos_lo);
  const F64 sin_r = r + fma(r * z, horner(z, kSinTail), r_lo * cos_hi);
  const SinCos result = rotate_to_quadrant(angle, sin_r, cos_r);
  return {flip_sign(result.sin, x), result.cos};
}

// Each within 2^-37, for a float32 up to kModerateShortAngle.
inline SinCos sincos_estimate(F64 x) {
  const ReducedAngle angle = reduce_short_angle(x);
  const F64 r = angle.r.hi, z = r * r;
  return rotate_to_quadrant(angle, r * estrin(z, kSinEstimate), estrin(z, kCosEstimate));
}

// Each within 2^-85, for any float32.
JAX_OPS_RARE SinCosOf<Pair> sincos_precise(F64 x) {
  const ReducedAngle angle = reduce_angle(abs(x));
  const Pair r = normalized(angle.r), z = r * r;
  const SinCosOf<Pair> result =
      rotate_to_quadrant(angle, r * horner(z, kSinPrecise), horner(z, kCosPrecise));
  return {flip_sign(result.sin, x), result.cos};
}

// `correctly_rounded`, for an estimate that holds only up to kModerateShortAngle.
template <ShortFloat V, int kGoodBits, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64)>
auto correctly_rounded_periodic(auto estimate) {
  return correctly_rounded<V, kGoodBits, kFloat64, kPrecise>(
      estimate, AsEstimated(), [](F32 x) { return abs(x) > kModerateShortAngle; });
}

}  // namespace jax_ops::JAX_OPS_ISA
