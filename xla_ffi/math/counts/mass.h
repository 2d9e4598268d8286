// The Poisson and binomial probabilities, for real counts, in saddle-point form (Loader, 2000):
// nothing large is subtracted. The incomplete gamma and beta functions are multiples of them.
#pragma once

#include "math/counts/deviance.h"
#include "math/counts/stirling.h"

namespace jax_ops::JAX_OPS_ISA::counts {

// e^-(deviance + rest) / sqrt(width).
template <class Real>
struct Mass {
  Real deviance;
  F64 rest, width;
};

inline F64 logarithm(Mass<F64> mass) {
  return -(mass.deviance + fma(0.5, log_of_normal(mass.width), mass.rest));
}

// rate^k e^-rate / k!, for finite k, rate >= 0.
template <class Real>
Mass<Real> poisson_mass(F64 k, F64 rate) {
  return {deviance<Real>(k, Pair(rate), kOne), stirling_rest(k), max(k, 1.0)};
}

// 1 - p exactly, for 0 <= p <= 1.
inline Pair complement(F64 p) { return ordered_sum(1.0, -p); }

// p^a q^b (a + b)! / (a! b!), for p + q = 1, and a, b >= 0 with a finite sum.
template <class Real>
Mass<Real> binomial_mass(F64 a, F64 b, Pair p, Pair q) {
  const Pair total = exact_sum(a, b);
  const Real first = deviance<Real>(a, total, p), second = deviance<Real>(b, total, q);
  const F64 rough = leading(first) + leading(second);
  const F64 width = max(min(a, b), 1.0) * (max(max(a, b), 1.0) / max(total.hi, 1.0));
  return {select(isinf(rough), Real(rough), first + second), stirling_rest(a, b), width};
}

// The derivative in p of a ln p + b ln(1 - p). A zero a or b takes its pole away.
inline F64 binomial_slope(F64 a, F64 b, F64 p) {
  const Pair total = exact_sum(a, b);
  const F64 gap = fma(-total.lo, p, fma(-total.hi, p, a));
  const F64 numerator = select(a == 0.0, -b, select(b == 0.0, a, gap));
  return numerator / (select(a == 0.0, 1.0, abs(p)) * select(b == 0.0, 1.0, 1.0 - p));
}

}  // namespace jax_ops::JAX_OPS_ISA::counts
