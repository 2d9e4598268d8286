// ln |gamma(x)|. Small arguments go by way of gammaln(1 + t), with t = x - 1 or, below 1, t = x.
#pragma once

#include "math/common/gamma_core.h"
#include "math/common/op.h"
#include "math/exponential/log.h"

namespace jax_ops::JAX_OPS_ISA {

// For kGammaTiny <= x < 1 / kGammaTiny. It is a pair because a reflection cancels up to five bits
// more than the bound allows for. The result is not normalised.
inline Pair gammaln_of_positive(F64 x) {
  const Mask64 below_one = x < 1.0, tabulated = x < kGammaSeriesFrom;
  Pair ln(0.0), result(0.0);
  if (any(below_one | ~tabulated)) {
    const LogSplit split = log_split(x);
    ln = log_reduced(split.k, split.mantissa - 1.0);
    const F64 u = 1.0 / x, factor = x - 0.5;
    const F64 series = fma(estrin(u * u, kGammalnSeries), u, kStirlingConstant);
    const Pair leading = exact_product(factor, ln.hi - 1.0);
    result = {leading.hi, fma(factor, ln.lo, leading.lo + series)};
  }
  if (any(tabulated)) {
    const F64 t = select(below_one, x, x - 1.0);
    const Pair shifted =
        piecewise(kGammalnPieces, kGammalnPiecesOffset, t) * exact_product(t, t - 1.0);
    result = select(tabulated, shifted - select(below_one, ln, Pair(0.0)), result);
  }
  return result;
}

// For the other x, given the above of a = |x|: |gamma(-a)| gamma(a) = pi / |a sin(pi a)|.
JAX_OPS_RARE F64 gammaln_unusual(F64 x, Pair mirrored) {
  const F64 a = abs(x), r = abs(offset_from_integer(x)), r2 = r * r;
  const F64 sine = fma(estrin(r2, kSinPiTail), r2 * r, r);
  const Mask64 tiny = a < kGammaTiny, reflected = (x < 0.0) & (r > 0.0) & ~tiny;
  const Pair ln = log_of_any(select(reflected, a * sine, a));
  const F64 positive = select(tiny, -ln.rounded(), a * (ln.rounded() - 1.0));
  return select(reflected, -(mirrored + ln).hi, select((x < 0.0) & ~tiny, kInfinity, positive));
}

inline F64 gammaln(F64 x) {
  const Pair result = gammaln_of_positive(abs(x));
  const Mask64 unusual = outside_positive(x, kGammaTiny, 1 / kGammaTiny);
  if (any(unusual)) [[unlikely]] {
    return select(unusual, gammaln_unusual(x, result), result.rounded());
  }
  return result.rounded();
}

// Within 2^-28. One division serves the ratio and the series.
inline F64 gammaln_estimate(F64 x) {
  const Mask64 below_one = x < 1.0, small = x < kGammaShortSeriesFrom;
  const F64 ln = log_estimate_in_range(x), t = select(below_one, x, x - 1.0);
  const F64 u = 1.0 / select(small, horner(t, kGammalnDenominator), x);
  const F64 shifted = fma(t, t, -t) * horner(t, kGammalnNumerator) * u;
  const F64 series = fma(horner(u * u, kGammalnShortSeries), u, kStirlingConstant);
  return select(small, shifted - select(below_one, ln, 0.0), fma(x - 0.5, ln - 1.0, series));
}

template <ShortFloat V>
auto gammaln_stages(V) {
  return estimated_where_positive<V, gammaln_estimate, gammaln>();
}

inline F64 gammaln_of_subnormal(F64 x) { return -log_of_any(abs(x)).rounded(); }

JAX_OPS_OP(236, gammaln, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
