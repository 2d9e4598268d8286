// With q = e^(-2x), tanh(x + iy) = (1 - q^2 + 4i q sin y cos y) / ((1 - q)^2 + 4 q cos^2 y).
// No term is negative, so nothing cancels, even beside the poles.
#pragma once

#include "math/complex/divide.h"
#include "math/complex/hyperbolic.h"
#include "math/hyperbolic/tanh.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, the imaginary part rounds to zero.
inline constexpr double kComplexTanhShortLimit = 60;
inline constexpr double kComplexTanhLimit = 380;

// In pairs, since the sine and cosine alone use up half of the bound.
inline C128 tanh_quotient(C128 z) {
  constexpr int kLift = 200;  // Keeps the low parts of tiny numerators normal.
  constexpr double kLifted = 0x1p200;
  auto [sin, cos] = sincos(z.im);
  const F64 x = min(kComplexTanhLimit, abs(z.re));
  const Scaled decay = exp_scaled(-2.0 * x);
  const Pair mantissa = normalized(decay.mantissa);
  const F64 power = select(x < 300.0, power_of_two(decay.exponent), 0.0);
  const Pair q = {mantissa.hi * power, mantissa.lo * power};
  const Pair rough_gap = ordered_sum(1.0, -q.hi);
  const Pair gap = ordered_sum(rough_gap.hi, rough_gap.lo - q.lo);
  const Pair weighted_cos = mantissa * (4.0 * cos);
  const Pair denominator = gap * gap + weighted_cos * (cos * power);
  const Pair re = Pair(gap.hi * kLifted, gap.lo * kLifted) * (q + 1.0) / denominator;
  const Pair im = weighted_cos * (sin * kLifted) / denominator;
  return {re.rounded() * (1 / kLifted),
          copysign(scale(im.rounded(), decay.exponent - kLift), im.hi)};
}

inline C128 tanh(C128 z) {
  C128 result = tanh_quotient(z);
  const Mask64 lost = isnan(result.re);
  if (any(lost)) [[unlikely]] {
    result.re = select(lost & isinf(z.re), 1.0, select(z.re == 0.0, 0.0, result.re));
    result.im =
        select(lost & (isinf(z.re) | (z.im == 0.0)), copysign(0.0, zero_if_nan(z.im)), result.im);
  }
  return {copysign(result.re, z.re), result.im};
}

// The formula times 1 / q^2, so that one exponential gives both 1 / q and 1 / q - 1.
inline C64 tanh(C64 z) {
  auto [sin, cos] = sincos_estimate(to_f64(z.im));
  const F64 excess = ShortExp::of(to_f64(2.0 * min(kComplexTanhShortLimit, abs(z.re)))).expm1();
  const F64 weighted_cos = fma(excess, 4.0, 4.0) * cos;
  const F64 inverse = 1.0 / fma(weighted_cos, cos, excess * excess);
  const C64 w = to_c64(scaled_by(C128{excess * (excess + 2.0), weighted_cos * sin}, inverse));
  return unless_hard<tanh>(is_hard_exponent(z), z, {copysign(w.re, z.re), w.im});
}

// Unlike 1 - tanh^2, this does not cancel in the tails.
template <class V>
Complex<V> tanh_derivative(Complex<V> z) {
  return square(reciprocal(cosh(z)));
}

}  // namespace jax_ops::JAX_OPS_ISA
