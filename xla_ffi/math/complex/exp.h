// e^(x + iy) = e^x (cos y + i sin y).
#pragma once

#include "math/common/trig_core.h"
#include "math/complex/arithmetic.h"
#include "math/exponential/exp.h"
#include "math/exponential/expm1.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, e^x overflows even when multiplied by the least sine.
inline constexpr double kComplexExpShortLimit = 200;
inline constexpr double kComplexExpLimit = 1460;
// Up to here e^x is normal, with room to spare.
inline constexpr double kModerateGrowth = 690;

inline C128 on_circle(SinCos angle) { return {angle.cos, angle.sin}; }

// Each part of `mantissas` times that of `circle`, times 2^k, where k is about x / ln 2. The
// product rounds once, so that a subnormal sine keeps its bits.
inline C128 grown(C128 mantissas, C128 circle, U64 k, F64 x) {
  const auto times_power = [&](U64 exponent) {
    const C128 sizes = scaled_by(mantissas, power_of_two(exponent));
    return C128{sizes.re * circle.re, sizes.im * circle.im};
  };
  const Mask64 extreme = abs(x) > kModerateGrowth;
  if (any(extreme)) [[unlikely]] {
    const U64 first = select(extreme, select(x > 0.0, U64(990), U64(-990)), k);
    const C128 partial = times_power(first);
    return {scale(partial.re, k - first), scale(partial.im, k - first)};
  }
  return times_power(k);
}

inline C128 exp(C128 z) {
  const C128 circle = on_circle(sincos(z.im));
  const Scaled size = exp_scaled(clamp(z.re, -kComplexExpLimit, kComplexExpLimit));
  const F64 mantissa = size.mantissa.rounded();
  const C128 result = grown({mantissa, mantissa}, circle, size.exponent, z.re);
  const Mask64 lost = isnan(result.re);
  if (any(lost)) [[unlikely]] {  // Annex G keeps the parts that do not depend on the unknown.
    const Mask64 real = (z.im == 0.0) | (z.re == -kInfinity);
    return {select(lost & isinf(z.re), max(z.re, 0.0), result.re),
            select(lost & real, copysign(0.0, zero_if_nan(z.im)), result.im)};
  }
  return result;
}

// The lanes that the estimates do not serve, for a function that is periodic along i.
inline Mask32 is_hard_exponent(C64 z) { return isnan(z.re) | ~(abs(z.im) <= kModerateShortAngle); }

inline F64 short_growth(C64 z) {
  return to_f64(clamp(z.re, -kComplexExpShortLimit, kComplexExpShortLimit));
}

inline C64 exp(C64 z) {
  const C128 circle = on_circle(sincos_estimate(to_f64(z.im)));
  const C128 result = scaled_by(circle, exp_estimate_in_range(short_growth(z)));
  return unless_hard<exp>(is_hard_exponent(z), z, to_c64(result));
}

JAX_OPS_RARE C128 distant_expm1(C128 z) { return subtract(exp(z), {1.0, 0.0}); }

// The real part is e^x cos y - 1, with both factors as pairs. Near 1, what rounding took from the
// cosine shows in 1 - cos^2 - sin^2.
inline C128 expm1(C128 z) {
  auto [sin, cos] = sincos(z.im);
  const F64 cos_lo = select(cos > 0.75, 0.5 * fma(-sin, sin, fma(-cos, cos, 1.0)), 0.0);
  const Scaled size = exp_scaled(z.re);
  const Pair mantissa = normalized(size.mantissa);
  const F64 power = power_of_two(size.exponent);
  const F64 hi = mantissa.hi * power, lo = mantissa.lo * power;
  const C128 result = {fma(hi, cos, -1.0) + fma(lo, cos, hi * cos_lo),
                       copysign(fma(hi, sin, lo * sin), sin)};
  const Mask64 distant = ~(abs(z.re) < kModerateGrowth) | isnan(sin);
  if (any(distant)) [[unlikely]] {
    return select(distant, distant_expm1(z), result);
  }
  return result;
}

// The real part is (e^x - 1) cos y - (1 - cos y). One polynomial gives both e^x and e^x - 1.
inline C64 expm1(C64 z) {
  auto [sin, cos] = sincos_estimate(to_f64(z.im));
  const F64 versine = select(cos > 0.0, sin * sin / (1.0 + cos), 1.0 - cos);
  const F64 x = short_growth(z);
  const RoundedInteger k = round_product(x, kLog2E.hi);
  const F64 r = fma(k.value, -kLn2.hi, x), power = power_of_two(k.bits);
  const F64 excess = estrin(r, kExpm1Estimate) * (r * power);
  const C128 result = {fma(excess + (power - 1.0), cos, -versine), (excess + power) * sin};
  return unless_hard<expm1>(is_hard_exponent(z), z, to_c64(result));
}

}  // namespace jax_ops::JAX_OPS_ISA
