// The log-probabilities of the Poisson, binomial and negative binomial distributions.
//
// A float32 result is the float64 one, rounded. An integer count that float32 cannot hold runs in
// float64, and so gets the bits that it would in any other dtype.
#pragma once

#include "math/counts/mass.h"
#include "math/counts/score.h"

namespace jax_ops::JAX_OPS_ISA {
namespace counts {

// Which lanes have valid parameters, and which of those have a count in the support.
struct Support {
  Mask64 valid, inside;

  F64 of_value(F64 value) const { return select(valid, select(inside, value, -kInfinity), kNaN); }
  F64 of_slope(F64 slope) const { return select(valid, select(inside, slope, 0.0), kNaN); }
};

inline Mask64 is_probability(F64 p) { return (p >= 0.0) & (p <= 1.0); }

inline Support poisson_support(F64 k, F64 rate) {
  return {(rate >= 0.0) & (k == k), (k >= 0.0) & (k == rint(k)) & isfinite(k) & isfinite(rate)};
}

inline Support binom_support(F64 k, F64 n, F64 p) {
  return {(n >= 0.0) & isfinite(n) & is_probability(p) & (k == k), (k >= 0.0) & (k <= n)};
}

inline Support nbinom_support(F64 k, F64 n, F64 p) {
  const Mask64 inside = (k >= 0.0) & isfinite(k);
  return {(n > 0.0) & isfinite(select(inside, n + k, n)) & is_probability(p) & (k == k), inside};
}

JAX_OPS_RARE F64 log_poisson(F64 k, F64 rate) {
  const F64 value = logarithm(poisson_mass<F64>(k, rate));
  return poisson_support(k, rate).of_value(select((k == 0.0) & (rate == 0.0), 0.0, value));
}

JAX_OPS_RARE F64 log_binom(F64 k, F64 n, F64 p) {
  const F64 value = logarithm(binomial_mass<F64>(k, n - k, Pair(p), complement(p)));
  const Mask64 certain = (n == 0.0) | ((k == 0.0) & (p == 0.0)) | ((k == n) & (p == 1.0));
  return binom_support(k, n, p).of_value(select(certain, 0.0, value));
}

// It is n / (n + k) times the binomial probability of n successes and k failures.
JAX_OPS_RARE F64 log_nbinom(F64 k, F64 n, F64 p) {
  Mass<F64> mass = binomial_mass<F64>(n, k, Pair(p), complement(p));
  const F64 spread = (n + k) / n, width = mass.width * spread * spread;
  const Mask64 overflows = isinf(width);
  if (any(overflows)) [[unlikely]] {
    mass.rest = select(overflows, mass.rest + (log_of_any(n + k) - log_of_any(n)).hi, mass.rest);
  }
  mass.width = select(overflows, mass.width, width);
  return nbinom_support(k, n, p).of_value(select((k == 0.0) & (p == 1.0), 0.0, logarithm(mass)));
}

}  // namespace counts

template <FloatVector V>
V poisson_logpmf(V k, V rate) {
  return round_to<V>(counts::log_poisson(to_f64(k), to_f64(rate)));
}

template <FloatVector V>
V poisson_logpmf_derivative_y(V count, V mean) {
  const F64 k = to_f64(count), rate = to_f64(mean);
  const F64 slope = select(k == 0.0, -1.0, (k - rate) / abs(rate));
  return round_to<V>(counts::poisson_support(k, rate).of_slope(slope));
}

template <FloatVector V>
V binom_logpmf(V k, V n, V p) {
  return round_to<V>(counts::log_binom(to_f64(k), to_f64(n), to_f64(p)));
}

template <FloatVector V>
V binom_logpmf_derivative_z(V count, V trials, V chance) {
  const F64 k = to_f64(count), n = to_f64(trials), p = to_f64(chance);
  return round_to<V>(counts::binom_support(k, n, p).of_slope(counts::binomial_slope(k, n - k, p)));
}

template <FloatVector V>
V nbinom_logpmf(V k, V n, V p) {
  return round_to<V>(counts::log_nbinom(to_f64(k), to_f64(n), to_f64(p)));
}

template <FloatVector V>
V nbinom_logpmf_derivative_y(V count, V successes, V chance) {
  const F64 k = to_f64(count), n = to_f64(successes), p = to_f64(chance);
  const F64 slope = select(p == 0.0, -kInfinity, counts::beta_score(n, k, p));
  return round_to<V>(counts::nbinom_support(k, n, p).of_slope(slope));
}

template <FloatVector V>
V nbinom_logpmf_derivative_z(V count, V successes, V chance) {
  const F64 k = to_f64(count), n = to_f64(successes), p = to_f64(chance);
  return round_to<V>(counts::nbinom_support(k, n, p).of_slope(counts::binomial_slope(n, k, p)));
}

JAX_OPS_OP(386, poisson_logpmf, 2, kCostly);
JAX_OPS_OP(387, poisson_logpmf_derivative_y, 2, kCheap);
JAX_OPS_OP(388, binom_logpmf, 3, kCostly);
JAX_OPS_OP(389, binom_logpmf_derivative_z, 3, kCostly);
JAX_OPS_OP(390, nbinom_logpmf, 3, kCostly);
JAX_OPS_OP(391, nbinom_logpmf_derivative_y, 3, kCostly);
JAX_OPS_OP(392, nbinom_logpmf_derivative_z, 3, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
