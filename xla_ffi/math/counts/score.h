// The derivatives of the logarithms of mass.h in a count. Their large terms are one logarithm of a
// ratio, which is formed in pairs, since it is near 1 at the centre of the distribution.
#pragma once

#include "math/counts/stirling.h"

namespace jax_ops::JAX_OPS_ISA::counts {

// ln(x factor), where x is positive and may be subnormal.
inline F64 log_of_product(Pair x, Pair factor) {
  const Mask64 tiny = x.hi < 0x1p-500;
  auto [k, f] = log_argument(normalized(x * select(tiny, F64(0x1p500), 1.0) * factor));
  return log_reduced(select(tiny, k - 500.0, k), f.hi, f.lo).rounded();
}

// ln rate - digamma(k + 1), for k >= 0.
inline F64 poisson_score(F64 k, F64 rate) {
  const Pair u = Pair(kOne) / exact_sum(k, 1.0);
  return log_of_product(Pair(rate), u) + remainder_at(u.hi, kDigammaLag);
}

// ln p + digamma(a + b + 1) - digamma(a + 1), for a, b >= 0.
JAX_OPS_RARE F64 binomial_score(F64 a, F64 b, Pair p) {
  const Pair z = exact_sum(a, 1.0), growth = Pair(b) / z;
  const F64 u = 1.0 / z.hi, v = 1.0 / (z.hi + b);
  return fma(growth.hi * v, remainder_slope(u, v, kDigammaLag), log_of_product(p, growth + 1.0));
}

// ln p + digamma(a + b) - digamma(a), for a > 0 and b >= 0.
inline F64 beta_score(F64 a, F64 b, F64 p) {
  // A share that would be subnormal is lifted, as the division by a may bring it back.
  const F64 lift = select(b < 0x1p-900, F64(0x1p100), 1.0);
  return binomial_score(a, b, Pair(p)) + b * lift / (a + b) / (a * lift);
}

}  // namespace jax_ops::JAX_OPS_ISA::counts
