// z^w = e^(w ln z). An absolute error in w ln z is a relative one in the result, so the logarithm
// needs 11 extra bits for the bound to hold up to |w ln z| = 2^11. Past that it grows in
// proportion.
#pragma once

#include "math/complex/exp.h"
#include "math/complex/log.h"
#include "math/constants/argument.h"
#include "math/power/pow.h"

namespace jax_ops::JAX_OPS_ISA {

// Up to here in each part of w ln z, estimates are enough for complex64.
inline constexpr double kModerateShortExponent = 128;

// arg z for a rescaled z other than zero, normalised, within 2^-65. With c the tabulated slope
// nearest to a / b, atan(a / b) = atan c + atan((a - c b) / (b + c a)), whose numerator is exact.
inline Pair angle_for_pow(C128 z) {
  constexpr double kPivots = sizeof kPivotAngles / sizeof kPivotAngles[0];
  auto [a, b, quarter_turns] = fold_to_octant(z.im, z.re);
  const RoundedInteger index = round_product(min(a / b, 1 - 1 / kPivots), kPivots);
  const Row<2> base = lookup(kPivotAngles, index.bits);
  const F64 pivot = index.value * (1 / kPivots), bottom = fma(pivot, a, b);
  const Pair t = Pair(fma(-pivot, b, a)) / Pair(bottom, fma(pivot, a, b - bottom));
  const F64 t2 = t.hi * t.hi;
  const Pair offset = ordered_sum(quarter_turns * kHalfPi.hi, base[0]);
  const Pair head = ordered_sum(offset.hi, t.hi);
  const F64 small = fma(quarter_turns, kHalfPi.lo, base[1]) + (offset.lo + head.lo + t.lo);
  const Pair angle = ordered_sum(head.hi, fma(t.hi * t2, horner(t2, kPivotAngleTail), small));
  return flip_sign(angle, flip_sign(angle.hi, z.im));
}

// e^(x + iy) for finite x and y, accurate in norm.
inline C128 exp_for_pow(Pair x, Pair y) {
  const F64 turns = rint(y.hi * (0.5 * kInversePi));
  const Pair angle = exact_sum(fma(turns, -2 * kPi.hi, y.hi), fma(turns, -2 * kPi.lo, y.lo));
  auto [sin, cos] = sincos(angle.hi);
  auto [mantissa, k] = exp_for_pow(x);
  const Pair size = normalized(mantissa);
  // The clamp acts only where no bit of the phase is known, and keeps the modulus right there.
  const F64 sideways = size.hi * clamp(angle.lo, -0x1p-30, 0x1p-30);
  return {scale(fma(size.hi, cos, fma(size.lo, cos, -sideways * sin)), k),
          scale(fma(size.hi, sin, fma(size.lo, sin, sideways * cos)), k)};
}

// Where w ln z is not finite. C leaves these to the formula; z^0 = 1 and 0^w = 0 are NumPy's.
JAX_OPS_RARE C128 special_power(C128 z, C128 w) {
  const C128 exponent = careful_product(w, log(z));
  C128 power = exp(exponent);
  // With no phase, C leaves the sign of a zero open. Ours is negative.
  power.im = select(isnan(exponent.im), -power.im, power.im);
  return select(is_zero(w), C128{1.0, 0.0},
                select(is_zero(z) & (w.re > 0.0), C128{0.0, 0.0}, power));
}

struct ComplexLogarithm {
  Pair log_modulus, angle;
};

// ln z for finite z other than zero.
inline ComplexLogarithm log_for_pow(C128 z) {
  const Rescaling rescaling(z);
  const C128 x = scaled_by(z, rescaling.factor());
  const Pair norm = squared_modulus_pair(x);
  const Pair log_norm = log_for_pow(norm.hi);
  const Pair log_modulus =
      normalized(unscaled_log_modulus({log_norm.hi, log_norm.lo + norm.lo / norm.hi}, rescaling));
  return {log_modulus, angle_for_pow(x)};
}

inline C128 pow(C128 z, C128 w) {
  auto [log_modulus, angle] = log_for_pow(z);
  const Pair re = log_modulus * w.re - angle * w.im, im = angle * w.re + log_modulus * w.im;
  const C128 power = exp_for_pow(re, im);
  const Mask64 special = ~isfinite(re.hi + im.hi) | is_zero(z);
  if (any(special)) [[unlikely]] {
    return select(special, special_power(z, w), power);
  }
  return power;
}

JAX_OPS_RARE C64 hard_power(C64 z, C64 w) { return to_c64(pow(to_c128(z), to_c128(w))); }

inline C64 pow(C64 z, C64 w) {
  const C128 exponent = plain_product(to_c128(w), log_estimate(to_c128(z)));
  const C128 circle = on_circle(sincos_estimate(exponent.im));
  const C64 power = to_c64(scaled_by(circle, exp_estimate_in_range(exponent.re)));
  const Mask32 moderate = resize<4>((abs(exponent.re) < kModerateShortExponent) &
                                    (abs(exponent.im) < kModerateShortExponent));
  const Mask32 hard = ~(moderate & isfinite(z)) | is_zero(z);
  if (any(hard)) [[unlikely]] {
    return select(hard, hard_power(z, w), power);
  }
  return power;
}

// w z^(w - 1), and 0 where w is 0.
template <class V>
Complex<V> pow_derivative_x(Complex<V> z, Complex<V> w) {
  return select(is_zero(w), w, multiply(w, pow(z, Complex<V>{w.re - 1.0, w.im})));
}

// z^w ln z, and 0 where z is 0, as in JAX.
template <class V>
Complex<V> pow_derivative_y(Complex<V> z, Complex<V> w) {
  return select(is_zero(z), Complex<V>{0.0, 0.0}, multiply(pow(z, w), log(z)));
}

}  // namespace jax_ops::JAX_OPS_ISA
