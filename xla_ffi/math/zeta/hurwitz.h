// What zeta and polygamma share: the sum of (q + k)^-s over k >= 0, for s > 1. A few terms are
// added up, and the Euler-Maclaurin formula gives the rest. The counts are fixed: where that
// formula would diverge, s is so large beside q that the rest is negligible.
//
// Each term is taken relative to the largest. So it needs no extra precision, and cannot overflow.
#pragma once

#include "math/common/times_exp.h"
#include "math/constants/zeta.h"

namespace jax_ops::JAX_OPS_ISA::hurwitz {

// For results in V. What is left out is under 2^-54 of the sum in float64, and 2^-33 in float32.
template <class V>
inline constexpr int kTerms = kSame<V, F64> ? 6 : 4;
template <class V>
inline constexpr int kCorrections = kSame<V, F64> ? 14 : 6;

// Where q / k or its inverse passes this, the smaller counts for nothing.
inline constexpr double kLargestRatio = 0x1p200;

// zeta(s, q) = base^(1 - s) sum.
struct Reduced {
  F64 base, sum;
};

// zeta(s, a) = a^-s (a / (s - 1) + this).
template <int kCount>
F64 corrections(F64 s, F64 a) {
  const F64 step = min(1.0 / a, 1024.0 / s);  // The limit keeps a negligible series finite.
  const F64 start = s * step;
  F64 series = kZetaCorrections[kCount - 1];
  JAX_OPS_KEEP_LOOP
  for (int j = kCount - 1; j > 0; --j) {
    const F64 rising = fma(step, 2 * j - 1, start);
    series = fma(series, rising * (rising + step), kZetaCorrections[j - 1]);
  }
  return fma(series, start, 0.5);
}

// For positive finite q. `term(y)` is (1 + y)^-s.
template <class V>
Reduced reduce_positive(F64 s, F64 q, auto term) {
  const F64 inverse = 1.0 / q, step = min(inverse, kLargestRatio);
  F64 head = 0.0, last = 1.0;
  JAX_OPS_KEEP_LOOP
  for (int k = 1; k <= kTerms<V>; ++k) {
    head = head + last;
    last = term(step * k);
  }
  const F64 integral = last * fma(step, kTerms<V>, 1.0) / (s - 1.0);
  head = fma(last, corrections<kCorrections<V>>(s, q + kTerms<V>), head);
  return {q, fma(head, inverse, integral)};
}

// The same for any real s, by way of logarithms.
template <class V>
JAX_OPS_RARE Reduced reduce_by_logarithms(F64 s, F64 q) {
  return reduce_positive<V>(s, q, [s](F64 y) {
    if constexpr (kSame<V, F64>) {
      const LogSplit split = log_split(1.0 + y);
      const F64 ln =
          log_reduced(split.k, select(split.k == 0.0, y, split.mantissa - 1.0)).rounded();
      const Scaled power = exp_scaled(max(-s * ln, -400.0));
      return power.mantissa.rounded() * power_of_two(power.exponent);
    } else {
      return exp_estimate_in_range(max(-s * log_estimate_in_range(1.0 + y), -400.0));
    }
  });
}

// factor base^-order, for a result in V.
template <class V>
F64 times_inverse_power(F64 factor, F64 base, Pair order) {
  if constexpr (kSame<V, F64>) {
    return factor_times_exp(factor, log_for_pow(base) * -order);
  } else {
    const F64 t = -order.hi * log_estimate_in_range(base);
    return factor * exp_estimate_in_range(clamp(t, -400.0, 400.0));
  }
}

inline constexpr int kLargestWholeExponent = 2047;

// A whole s as an integer, or the largest such exponent if s is larger. It is in range for any s.
inline U64 whole_exponent(F64 s) {
  return round_product(min(s, kLargestWholeExponent), 1.0).bits & kLargestWholeExponent;
}

inline F64 product_of(F64 a, F64 b) { return a * b; }
inline Pair product_of(Pair a, Pair b) { return normalized(a * b); }

template <class Value>
Value by_squaring(Value base, U64 exponent) {
  Value result = select((exponent & 1) != 0, base, Value(F64(1.0)));
  for (exponent = exponent >> 1; any(exponent != 0); exponent = exponent >> 1) {
    base = product_of(base, base);
    result = select((exponent & 1) != 0, product_of(result, base), result);
  }
  return result;
}

inline Mask64 is_odd(F64 whole) { return rint(0.5 * whole) != 0.5 * whole; }

}  // namespace jax_ops::JAX_OPS_ISA::hurwitz
