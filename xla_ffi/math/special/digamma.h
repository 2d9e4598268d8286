// The derivative of gammaln, and its own derivative, trigamma.
#pragma once

#include "math/common/gamma_core.h"
#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

// For finite x >= kGammaTiny. It is a pair for the sake of the reflection, and not normalised.
inline Pair digamma_of_positive(F64 x) {
  const Mask64 tabulated = x < kGammaSeriesFrom;
  Pair result(0.0);
  if (any(~tabulated)) {
    const LogSplit split = log_split(x);
    const Pair ln = log_reduced(split.k, split.mantissa - 1.0);
    const F64 u = 1.0 / x;
    result = {ln.hi, fma(fma(estrin(u * u, kDigammaSeries), u, -0.5), u, ln.lo)};
  }
  if (any(tabulated)) {
    const Pair smooth = normalized(piecewise(kDigammaPieces, kDigammaPiecesOffset, x));
    result = select(tabulated, (-Pair(kDigammaZero) + x) * smooth / Pair(x), result);
  }
  return result;
}

// For the other x, given digamma(1 - x) where x < 0: digamma(x) = digamma(1 - x) - pi cot(pi x).
JAX_OPS_RARE F64 digamma_unusual(F64 x, Pair mirrored) {
  const F64 r = offset_from_integer(x), r2 = r * r;
  const Pair cotangent =
      Pair(1.0) / Pair(r) + (Pair(kCotPiSlope) * r + estrin(r2, kCotPiTail) * (r2 * r));
  const F64 reflected = select(r == 0.0, kNaN, (mirrored - cotangent).hi);
  return select(abs(x) < kGammaTiny, -1.0 / x, select(x < 0.0, reflected, x));
}

inline F64 digamma(F64 x) {
  const Pair result = digamma_of_positive(select(x < 0.0, 1.0 - x, x));
  const Mask64 unusual = outside_positive(x, kGammaTiny, kInfinity);
  if (any(unusual)) [[unlikely]] {
    return select(unusual, digamma_unusual(x, result), result.rounded());
  }
  return result.rounded();
}

// Within 2^-27. One division serves the ratio and the series.
inline F64 digamma_estimate(F64 x) {
  const Mask64 small = x < kGammaShortSeriesFrom;
  const F64 u = 1.0 / (x * select(small, horner(x, kDigammaDenominator), 1.0));
  const F64 series = fma(horner(u * u, kDigammaShortSeries), u, -0.5);
  return select(small, (x - kDigammaZero.hi) * horner(x, kDigammaNumerator) * u,
                fma(series, u, log_estimate_in_range(x)));
}

template <ShortFloat V>
auto digamma_stages(V) {
  return estimated_where_positive<V, digamma_estimate, digamma>();
}

// For x >= 0. The table is of trigamma(1 + x) = trigamma(x) - 1 / x^2.
inline F64 trigamma_of_positive(F64 x) {
  const Mask64 tabulated = x < kGammaSeriesFrom;
  const F64 u = 1.0 / x, u2 = u * u;
  const F64 series = fma(fma(estrin(u2, kTrigammaSeries), u, 0.5), u2, u);
  if (!any(tabulated)) return series;
  const Pair shifted = piecewise(kTrigammaPieces, kTrigammaPiecesOffset, x);
  return select(tabulated, fma(u, u, shifted.rounded()), series);
}

// trigamma(x) = (pi / sin(pi x))^2 - trigamma(1 - x), which hardly cancels for x < 0.
JAX_OPS_RARE F64 trigamma_reflected(F64 x, F64 mirrored) {
  const F64 r = offset_from_integer(x), u = 1.0 / r;
  return fma(u, u, horner(r * r, kCscPiTail) - mirrored);
}

inline F64 digamma_derivative(F64 x) {
  const Mask64 negative = x < 0.0;
  const F64 result = trigamma_of_positive(select(negative, 1.0 - x, x));
  if (any(negative)) [[unlikely]] {
    return select(negative, trigamma_reflected(x, result), result);
  }
  return result;
}

inline F64 trigamma_estimate(F64 x) {
  const F64 next = x + 1.0, both = 1.0 / (x * next);
  const F64 u = both * next, v = both * x;
  return fma(u, u, v * estrin(v, kTrigammaEstimate));
}

inline auto digamma_derivative_stages(F32) {
  return estimated_where_positive<F32, trigamma_estimate, digamma_derivative>();
}

inline F64 digamma_of_subnormal(F64 x) { return -1.0 / x; }

JAX_OPS_OP(237, digamma, 1, kCostly);
JAX_OPS_OP(238, digamma_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
