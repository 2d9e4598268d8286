// erfc(a) = e^(-a^2) erfcx(a) for a >= 0, at three precisions. erfcx is smooth, and falls like 1/a.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/exp_ratio.h"
#include "math/common/piecewise.h"
#include "math/constants/erfc.h"

namespace jax_ops::JAX_OPS_ISA {

// e^(-a^2), for |a| <= kErfcShortLimit, within 2^-44.
inline Ratio gaussian_ratio(F64 a) { return exp2_ratio(a * a, -kLog2E.hi); }

// For 0 <= a <= kErfcShortLimit, within 2^-40.
inline Ratio erfcx_ratio(F64 a) {
  return {horner(a, kErfcxNumerator), horner(a, kErfcxDenominator)};
}

// e^(-a^2) times a factor.
inline Ratio gaussian_times(F64 a, Ratio factor) {
  const Ratio gaussian = gaussian_ratio(a);
  return {gaussian.numerator * factor.numerator, gaussian.denominator * factor.denominator};
}

// For 0 <= a <= kErfcLimit: normalised, within 2^-55. a_lo is a tiny F64 or absent.
inline Pair erfcx_pair(F64 a, auto... a_lo) {
  return normalized(piecewise(kErfcxPieces, kErfcxPiecesOffset, a, a_lo...));
}

// e^x times a normalised factor.
inline Scaled exp_times(Pair x, Pair factor) {
  const Scaled power = exp_scaled(x);
  return {normalized(power.mantissa) * factor, power.exponent};
}

// For |x| <= kErfSeriesLimit.
JAX_OPS_RARE Pair erf_series_precise(Pair x) { return x * horner(x * x, kErfPrecise); }

// For kErfSeriesLimit <= a <= kErfcShortLimit.
JAX_OPS_RARE Pair erfc_tail_precise(Pair a) {
  return exp_precise(-(a * a)) * horner((a - kErfcxPole) / (a + kErfcxPole), kErfcxPrecise);
}

// erf and erfc for |x| <= kErfcShortLimit, within 2^-80.
inline Pair erf_precise(Pair x) {
  const Pair large = flip_sign(-erfc_tail_precise(flip_sign(x, x.hi)) + 1.0, x.hi);
  return select(abs(x.hi) < kErfSeriesLimit, erf_series_precise(x), large);
}
inline Pair erfc_precise(Pair x) {
  const Pair tail = erfc_tail_precise(flip_sign(x, x.hi));
  const Pair large = select(x.hi < 0.0, -tail + 2.0, tail);
  return select(abs(x.hi) < kErfSeriesLimit, -erf_series_precise(x) + 1.0, large);
}

}  // namespace jax_ops::JAX_OPS_ISA
