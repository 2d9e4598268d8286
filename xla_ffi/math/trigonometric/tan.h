// tan(k pi/2 + r) is tan r for even k and -1 / tan r for odd k. With tan r as a ratio of two
// polynomials, either takes one division.
#pragma once

#include "math/common/op.h"
#include "math/common/trig_core.h"
#include "math/constants/tan.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 tan(F64 x) {
  const ReducedAngle angle = reduce_angle(abs(x));
  auto [r, r_lo] = angle.r;
  const Pair z = exact_product(r, r);
  constexpr double kSlope = kTanDenominator[1];
  const F64 q_hi = fma(z.hi, kSlope, 1.0);
  const F64 q_small = fma(z.lo, kSlope, fma(z.hi, kSlope, 1.0 - q_hi));
  // The terms in r_lo turn the vector (q, p) by that angle.
  const Pair p = {r, fma(r, z.hi * horner(z.hi, kTanNumeratorTail), r_lo * q_hi)};
  const Pair q = {q_hi, fma(z.hi * z.hi, horner<2>(z.hi, kTanDenominator), fma(-r, r_lo, q_small))};

  // Neither pair is normalised, so the first quotient comes from their sums.
  const Pair top = select(angle.is_odd(), q, p), bottom = select(angle.is_odd(), p, q);
  const F64 inverse = 1.0 / bottom.rounded();
  const F64 quotient = top.rounded() * inverse;
  const F64 remainder = fma(-quotient, bottom.hi, top.hi) + fma(-quotient, bottom.lo, top.lo);
  return flip_sign(fma(remainder, inverse, quotient), flip_sign(x, angle.sign_if_odd()));
}

inline auto tan_estimate() {
  return widened().then([](F64 x) { return reduce_short_angle(x); },
                        [](ReducedAngle angle) {
                          const F64 r = angle.r.hi, z = r * r;
                          const F64 p =
                              flip_sign(r, angle.sign_if_odd()) * horner(z, kTanEstimateNumerator);
                          const F64 q = horner(z, kTanEstimateDenominator);
                          return Ratio{select(angle.is_odd(), q, p), select(angle.is_odd(), p, q)};
                        },
                        Quotient());
}

inline Pair tan_precise(F64 x) {
  const SinCosOf<Pair> both = sincos_precise(x);
  return both.sin / both.cos;
}

template <ShortFloat V>
auto tan_stages(V) {
  return correctly_rounded_periodic<V, 35, tan, tan_precise>(tan_estimate());
}

inline F64 tan_derivative(F64 x) {
  const F64 y = tan(x);
  return fma(y, y, 1.0);
}

// 1 / cos^2 x. Only the reduction needs float64.
inline auto tan_derivative_stages(F32) {
  struct Reduced {
    F32 z;
    Mask32 odd;
  };
  return widened().then(
      [](F64 x) { return reduce_short_angle(x); },
      [](ReducedAngle angle) {
        return Reduced{round_to<F32>(angle.r.hi * angle.r.hi),
                       signbit(from_bits(convert<uint32_t>(angle.quadrant) << 31))};
      },
      [](Reduced reduced, F32 x) {
        auto [z, odd] = reduced;
        const F32 sin_squared = fma(z * z, horner(z, kSinSquaredTail), z);
        const F32 y = 1.0f / select(odd, sin_squared, 1.0f - sin_squared);
        const Mask32 huge = abs(x) > kModerateShortAngle;
        if (any(huge)) [[unlikely]] {
          return select(huge, round_to<F32>(out_of_line<tan_derivative>(to_f64(x))), y);
        }
        return y;
      });
}

inline F64 tan_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(162, tan, 1, kCostly);
JAX_OPS_OP(172, tan_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
