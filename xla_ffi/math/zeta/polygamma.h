// The nth derivative of digamma: (-1)^(n + 1) n! zeta(n + 1, x) for n > 0. Orders 0 and 1 are the
// kernels of digamma, with their bits.
#pragma once

#include "math/common/op.h"
#include "math/constants/pi.h"
#include "math/special/digamma.h"
#include "math/zeta/reflection.h"

namespace jax_ops::JAX_OPS_ISA {
namespace hurwitz {

// Below this order, n! is in a table and the terms are raised by squaring.
inline constexpr int kHighOrder = sizeof(kPolygammaFactorials) / sizeof(double);

// n! base^-n sum, by Stirling's formula: n! base^-n = sqrt(2 pi n) (n / (e base))^n e^small.
// Taking the logarithm of that ratio leaves nothing to cancel.
JAX_OPS_RARE F64 with_large_factorial(F64 n, Reduced reduced) {
  const F64 base = clamp(reduced.base, n * 0x1p-60, n * 0x1p60), u = 1.0 / n;
  const Pair ratio = normalized(Pair(n) / Pair(base) * Pair(kPolygammaInverseE));
  const Pair t = log_pair(ratio) * min(n, kLargestRatio) + u * estrin(u * u, kGammalnSeries);
  return factor_times_exp(reduced.sum * (sqrt(n) * sqrt(F64(2 * kPi.hi))), t);
}

// For whole n >= 2. `even` is true of n before any rounding.
template <class V>
JAX_OPS_RARE F64 polygamma_by_zeta(F64 n, Mask64 even, F64 x) {
  const Mask64 high = n >= kHighOrder;
  const F64 low_n = select(high, 2.0, n), s = n + 1.0, q = mirrored(x);
  const U64 exponent = whole_exponent(low_n + 1.0);
  Reduced reduced = reduce_positive<V>(
      s, q, [exponent](F64 y) { return by_squaring(1.0 / (1.0 + y), exponent); });
  if (any(high)) [[unlikely]] {
    reduced.sum = select(high, reduce_by_logarithms<F64>(s, q).sum, reduced.sum);
  }
  if (any(outside_positive(x, 0x1p-1074, kInfinity))) [[unlikely]] {
    reduced = reduce_unusual(reduced, s, n == n, even, x);
  }
  const F64 factorial = lookup(kPolygammaFactorials, exponent - 1);
  F64 size = times_inverse_power<V>(factorial * reduced.sum, reduced.base, Pair(low_n));
  if (any(high)) [[unlikely]] {
    size = select(high, with_large_factorial(n, reduced), size);
  }
  return select(even, -size, size);
}

JAX_OPS_RARE F64 digamma_of(F64 x) { return digamma(x); }
JAX_OPS_RARE F32 digamma_of(F32 x) { return digamma_stages(x)(x); }
JAX_OPS_RARE F64 trigamma_of(F64 x) { return digamma_derivative(x); }
JAX_OPS_RARE F32 trigamma_of(F32 x) { return digamma_derivative_stages(x)(x); }

// polygamma(given + kMore, x), although that sum may not be a float.
template <int kMore, class V>
V polygamma_of_order(V given, V x) {
  const F64 wide = to_f64(given), n = wide + kMore;
  const Mask64 valid = (wide >= 0.0) & (wide - rint(wide) == 0.0);
  V result = kNaN;
  if (const Mask64 zeroth = valid & (n == 0.0); kMore == 0 && any(zeroth)) {
    result = select(zeroth, digamma_of(x), result);
  }
  if (const Mask64 first = valid & (n == 1.0); any(first)) {
    result = select(first, trigamma_of(x), result);
  }
  if (const Mask64 later = valid & (n >= 2.0); any(later)) {
    const Mask64 even = kMore == 0 ? ~is_odd(wide) : is_odd(wide);
    const F64 value = polygamma_by_zeta<V>(select(later, n, 2.0), even, to_f64(x));
    result = select(later, round_to<V>(value), result);
  }
  return result;
}

}  // namespace hurwitz

template <OneOf<F32, F64> V>
V polygamma(V n, V x) {
  return hurwitz::polygamma_of_order<0>(n, x);
}

template <OneOf<F32, F64> V>
V polygamma_derivative_y(V n, V x) {
  return hurwitz::polygamma_of_order<1>(n, x);
}

JAX_OPS_OP(352, polygamma, 2, kCostly);
JAX_OPS_OP(353, polygamma_derivative_y, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
