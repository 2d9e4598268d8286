// erfcx(x) = e^(x^2) erfc(x). It falls like 1 / x, and erfcx(-a) = 2 e^(a^2) - erfcx(a).
#pragma once

#include "math/common/erfc_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/activations.h"
#include "math/constants/normal.h"

namespace jax_ops::JAX_OPS_ISA {

// Below minus these, erfcx and its derivative have overflowed.
inline constexpr double kErfcxShortOverflow = 10;
inline constexpr double kErfcxOverflow = 27;

// For any a >= 0: normalised, and within 2^-55 up to kErfcLimit. a_lo is a tiny F64 or absent.
inline Pair erfcx_of_positive(F64 a, auto... a_lo) {
  const Pair near = erfcx_pair(a, a_lo...);
  const Mask64 is_far = a > kErfcLimit;
  if (!any(is_far)) return near;
  return select(is_far, Pair(horner(1.0 / (a * a), kErfcxFar) / a), near);
}

// P(a) / Q(a) for any a >= 0. Past 2^60 only the leading terms count, so the powers are held there
// and cannot overflow. Q is longer by kFall terms, whose factors of a are not held.
template <int kFall, int kAbove, int kBelow>
Ratio falling_ratio(F64 a, const double (&above)[kAbove], const double (&below)[kBelow]) {
  static_assert(kBelow == kAbove + kFall);
  const F64 held = min(0x1p60, a);
  F64 denominator = horner<kFall>(held, below);
  JAX_OPS_UNROLL
  for (int i = kFall - 1; i >= 0; --i) denominator = fma(denominator, a, below[i]);
  return {horner(held, above), denominator};
}

// For a >= 0 in the range of float32, within 2^-40.
inline Ratio erfcx_wide_ratio(F64 a) {
  return falling_ratio<1>(a, kErfcxWideNumerator, kErfcxWideDenominator);
}

// weight e^(a^2) + addend, for a <= kErfcxOverflow. It overflows only if the sum does.
inline F64 plus_inverse_gaussian(F64 a, F64 weight, Pair addend) {
  const Scaled power = exp_scaled(exact_product(a, a));
  const Pair sum =
      normalized(power.mantissa) * weight + addend * SmallPower(-power.exponent).value();
  return scale(sum.hi, power.exponent);
}

inline F64 erfcx(F64 x) {
  const Pair positive = erfcx_of_positive(abs(max(-kErfcxOverflow, x)));
  if (!any(x < 0.0)) return positive.hi;
  const F64 a = clamp(-x, 0.0, kErfcxOverflow);
  return select(x < 0.0, plus_inverse_gaussian(a, 2.0, -positive), positive.hi);
}

inline auto erfcx_estimate() {
  return Stages([](F32 x) { return to_f64(max(-kErfcxShortOverflow, x)); },
                [](F64 x) {
                  auto [p, q] = erfcx_wide_ratio(abs(x));
                  if (!any(x < 0.0)) return Ratio{p, q};
                  const F64 negative = min(0.0, x);
                  auto [above, below] = exp2_ratio(negative * negative, kLog2E.hi);
                  const F64 positive = p * below;
                  return Ratio{select(x < 0.0, fma(above + above, q, -positive), positive),
                               q * below};
                },
                Quotient());
}

// For finite a >= 0 in the range of float32, within 2^-80.
JAX_OPS_RARE Pair erfcx_of_positive_precise(Pair a) {
  const Pair square = a * a, inverse = Pair(kOne) / (square * 2.0);
  Pair series = kOne;  // The asymptotic one.
  JAX_OPS_KEEP_LOOP
  for (int odd = 45; odd > 0; odd -= 2) series = series * inverse * F64(-odd) + 1.0;
  const Pair far = Pair(kGeluSlopeScale) * kGeluScale * series / a;
  const Pair middle = horner((a - kErfcxPole) / (a + kErfcxPole), kErfcxPrecise);
  const Pair near = exp_precise(square) * (-erf_series_precise(a) + 1.0);
  return select(a.hi < kErfSeriesLimit, near, select(a.hi > kErfcShortLimit, far, middle));
}

inline Pair erfcx_precise(F64 x) {
  const Pair positive = erfcx_of_positive_precise(Pair(abs(x)));
  return select(x < 0.0, exp_precise(Pair(x * x)) * 2.0 - positive, positive);
}

template <ShortFloat V>
auto erfcx_stages(V) {
  const auto underflows = [](F32 x) { return x > 0x1p124; };
  return correctly_rounded<V, 40, erfcx, erfcx_precise>(erfcx_estimate(), AsEstimated(),
                                                        underflows);
}

// 2 x erfcx(x) - 2 / sqrt(pi), which would cancel. At -a it is erfcx'(a) - 4 a e^(a^2).
inline F64 erfcx_derivative(F64 x) {
  const F64 a = abs(max(-kErfcxOverflow, x));
  const Pair near = normalized(piecewise(kErfcxSlopePieces, kErfcxSlopePiecesOffset, a));
  F64 slope = near.hi;
  if (any(x > kErfcLimit)) {
    const F64 inverse = 1.0 / a;
    const F64 far = horner(inverse * inverse, kErfcxSlopeFar) * inverse * inverse;
    slope = select(x > kErfcLimit, far, slope);
  }
  if (!any(x < 0.0)) return slope;
  return select(x < 0.0, plus_inverse_gaussian(min(kErfcxOverflow, a), -4.0 * a, near), slope);
}

inline auto erfcx_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(max(-kErfcxShortOverflow, x)); },
                [](F64 x) {
                  auto [p, q] =
                      falling_ratio<2>(abs(x), kErfcxSlopeNumerator, kErfcxSlopeDenominator);
                  const F64 negative = min(0.0, x);
                  return fma(4.0 * negative, exp_estimate_in_range(negative * negative), p / q);
                },
                Narrowing());
}

inline F64 erfcx_of_subnormal(F64) { return 1.0; }

JAX_OPS_OP(310, erfcx, 1, kCostly);
JAX_OPS_OP(311, erfcx_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
