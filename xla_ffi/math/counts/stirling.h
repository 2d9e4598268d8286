// What is left of gammaln and digamma once their large terms are taken out. Those terms cancel in
// every function of this family, so they are combined on paper, and only the rest is computed.
#pragma once

#include "math/common/piecewise.h"
#include "math/constants/counts.h"
#include "math/constants/gamma.h"
#include "math/exponential/log.h"

namespace jax_ops::JAX_OPS_ISA::counts {

// ln x for positive normal x.
inline F64 log_of_normal(F64 x) {
  const LogSplit split = log_split(x);
  return log_reduced(split.k, split.mantissa - 1.0).rounded();
}

// gammaln(1 + a) / a for 0 <= a < 7.
inline F64 gammaln_per_unit(F64 a) {
  return piecewise(kGammalnPieces, kGammalnPiecesOffset, a).rounded() * (a - 1.0);
}

// f(u) = u P(u - 1/2), the form of each remainder in constants/counts.h.
template <int kSize>
F64 remainder_at(F64 u, const double (&c)[kSize]) {
  const F64 t = u - 0.5;
  return u * even_odd_horner(t, t * t, c);
}

// (f(u) - f(v)) / (u - v) for such an f, however near u is to v.
template <int kSize>
F64 remainder_slope(F64 u, F64 v, const double (&c)[kSize]) {
  F64 at_v = c[kSize - 1], slope = 0.0;
  JAX_OPS_KEEP_LOOP
  for (int i = kSize - 2; i >= 0; --i) {
    slope = fma(slope, u - 0.5, at_v);
    at_v = fma(at_v, v - 0.5, c[i]);
  }
  return fma(u, slope, at_v);
}

JAX_OPS_RARE F64 stirling_rest_below_one(F64 a) {
  return a * (gammaln_per_unit(a) + 1.0 - log_of_any(a).rounded());
}

// gammaln(1 + a) - (a ln a - a + ln(max(a, 1)) / 2) for a >= 0. It lies between 0 and 1.
inline F64 stirling_rest(F64 a) {
  F64 rest = remainder_at(1.0 / a, kStirlingError) + kLnOfRootTwoPi;
  const Mask64 below_one = (a < 1.0) & (a > 0.0);
  if (any(below_one)) rest = select(below_one, stirling_rest_below_one(a), rest);
  return select(a == 0.0, 0.0, rest);
}

// The same for the binomial coefficient (a + b)! / (a! b!), negated. It is exactly 0 if a or b is.
inline F64 stirling_rest(F64 a, F64 b) {
  return stirling_rest(min(a, b)) + (stirling_rest(max(a, b)) - stirling_rest(a + b));
}

}  // namespace jax_ops::JAX_OPS_ISA::counts
