// ln B(a, b) = gammaln(a) + gammaln(b) - gammaln(a + b), with the large terms cancelled on paper.
#pragma once

#include "math/counts/score.h"

namespace jax_ops::JAX_OPS_ISA {
namespace counts {

JAX_OPS_RARE F64 log_beta(F64 first, F64 second) {
  const F64 a = min(first, second), b = max(first, second);
  const Pair ln_a = normalized(log_of_any(a)), ln_b = normalized(log_of_any(b));
  auto [k, f] = log1p_argument(Pair(a / b));
  const F64 growth = log_reduced(k, f.hi, f.lo).rounded();  // ln((a + b) / b)
  const F64 entropy = fma(a, (ln_b - ln_a).hi + growth, b * growth);
  const F64 log_width = max(ln_a.hi, 0.0) - clamp(ln_b.hi + growth, 0.0, growth);
  const F64 result = (stirling_rest(a, b) + growth + fma(0.5, log_width, -ln_a.hi)) - entropy;
  const F64 limit = select(a == 0.0, select(isinf(b), F64(kNaN), kInfinity), -kInfinity);
  return select((first >= 0.0) & (second >= 0.0), select((a == 0.0) | isinf(b), limit, result),
                kNaN);
}

}  // namespace counts

template <FloatVector V>
V betaln(V a, V b) {
  return round_to<V>(counts::log_beta(to_f64(a), to_f64(b)));
}

// digamma(a) - digamma(a + b).
template <FloatVector V>
V betaln_derivative_x(V first, V second) {
  const F64 a = abs(to_f64(first)), b = abs(to_f64(second));
  const F64 limit = select(isinf(a), select(isinf(b), F64(kNaN), -0.0), -kInfinity);
  const F64 slope = select(isinf(a) | isinf(b), limit, -counts::beta_score(a, b, 1.0));
  return select((first >= 0.0) & (second >= 0.0), round_to<V>(slope), kNaN);
}

JAX_OPS_OP(384, betaln, 2, kCostly);
JAX_OPS_OP(385, betaln_derivative_x, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
