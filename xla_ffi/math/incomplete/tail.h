// The lower tail of a beta distribution, relative to its leading factor. Both tails of a gamma
// distribution are limits of it, so three methods serve all:
//
//   a power series         where x is near a singular end of the density;
//   Gauss quadrature       near the centre, if both parameters are large;
//   a continued fraction   everywhere else, where it needs at most about 80 steps.
//
// A lane that has converged adds zeros from then on, so its neighbours do not change its result.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/log_core.h"
#include "math/constants/incomplete.h"
#include "math/incomplete/dual.h"

namespace jax_ops::JAX_OPS_ISA::incomplete {

// The series takes a <= kSeriesLimit, b x <= kSeriesLimit and x <= kSeriesReach. Beyond those it
// cancels, and the fraction is quick.
inline constexpr double kSeriesLimit = 1.5, kSeriesReach = 0.25;
// The quadrature takes parameters from kLeastCentred up, where a density is near enough to a
// Gaussian, and an x within kCentreReach standard deviations of the mean.
inline constexpr double kLeastCentred = 200, kCentreReach = 3;
// No lane is known to need half as many. One that did would give NaN.
inline constexpr int kMostSteps = 200;

// How far the methods go: all of them compute in float64, but stop sooner for a shorter result.
struct Effort {
  double tolerance;
  int first_node, end_node;

  template <FloatVector V>
  static Effort for_result() {
    if constexpr (kSame<V, F64>) return {0x1p-53, 0, kCentreRuleSize};
    return {0x1p-34, kCentreRuleSize, sizeof kCentreRules / sizeof kCentreRules[0]};
  }
};

// The tail up to x, with y = 1 - x. The fields are those that stay finite in the two limits:
//
//                             u          au    x   y   bx   mean    gap     variance
//   lower tail of gamma(a)    1/(a + 1)  a u   0   1   z    z u     a - z   a
//   upper tail of gamma(b)    0          1     1   0   b    1       z - b   b
//
// There z is the gamma distribution's operand, and `a` and `b` both hold its shape.
struct Tail {
  F64 a, b, x, y;
  F64 u, au;     // 1 / (a + 1), and a times that.
  F64 bx;        // b x
  F64 mean;      // (a + b) x u
  F64 gap;       // a - (a + b) x. Only the series takes a negative one.
  F64 variance;  // a b / (a + b)
  F64 da, db;    // The direction of a Dual's derivative. It treats u as a constant.

  // A derivative of the logarithm of the tail is no smaller than about the inverse of this.
  F64 slope_scale() const { return fma(da, a, db * b) + 1.0; }
};

// a times the sum over j >= 1 of (1 - b)(2 - b)...(j - b) x^j / (j! (a + j)).
template <class T>
JAX_OPS_RARE T power_series(const Tail& tail, Mask64 active, Effort effort) {
  const T a = varying<T>(tail.a, tail.da), minus_bx = varying<T>(-tail.bx, -tail.db * tail.x);
  const T zero = varying<T>(0.0, 0.0);
  T term = varying<T>(1.0, 0.0), sum = zero;
  for (double j = 1; j < kMostSteps && any(active); ++j) {
    term = select(active, term * (minus_bx * F64(1 / j) + tail.x), zero);
    sum = select(active, sum + term * inverse(a + F64(j)), sum);
    active = exceeds(term, effort.tolerance, tail.slope_scale());
  }
  return sum * a;
}

// The even part of the classical fraction, with its denominators cleared. Written in the gap, as by
// DiDonato and Morris (1992), its terms do not cancel. Steed's method sums it, with one division
// for each step.
template <class T>
T continued_fraction(const Tail& tail, Mask64 active, Effort effort) {
  const F64 u = tail.u, x = tail.x;
  const T au = varying<T>(tail.au, tail.da * u), bx = varying<T>(tail.bx, tail.db * x);
  const T mean = varying<T>(tail.mean, (tail.da + tail.db) * x * u);
  const T first = varying<T>(tail.gap + 1.0, tail.da * tail.y - tail.db * x);
  const T zero = varying<T>(0.0, 0.0);
  T quotient = inverse(first), change = quotient, sum = quotient;
  T odd = au + u, link = varying<T>(1.0, 0.0);  // (a + 2n - 1) u; (a + n - 1) u times the last odd.
  for (double n = 1; n < kMostSteps && any(active); ++n) {
    const T next_odd = au + u * (2 * n + 1), next_link = (au + u * n) * odd;
    const T falling = bx + x * -n, weight = next_odd * F64(n);
    const T numerator = link * (mean + x * u * (n - 1)) * (falling * weight);
    const T denominator = (odd + falling * u) * weight + next_link * (first + (tail.y + 1.0) * n);
    const T ratio = numerator * quotient;
    quotient = inverse(denominator + ratio);
    change = select(active, change * -ratio * quotient, zero);
    sum = sum + change;
    active = active & exceeds(change, value_of(sum) * effort.tolerance, tail.slope_scale());
    odd = next_odd;
    link = next_link;
  }
  return select(active, varying<T>(kNaN, kNaN), sum * (au + u));
}

// ln(1 + f) - f. It loses accuracy past |f| = 0.3, but there a node has almost no weight.
inline F64 log1p_excess(F64 f) {
  const F64 t = f / fma(f, 0.5, 1.0), t2 = t * t;
  return t * fma(t2, even_odd_horner(t2, t2 * t2, kLogTail), -0.5 * f);
}

// At s standard deviations into the tail, the density has changed by the factor
// (1 - y s / sigma)^(a - 1) (1 + x s / sigma)^(b - 1), which is nearly Gaussian.
template <class T>
T quadrature(const Tail& tail, Effort effort) {
  const F64 step = 1.0 / sqrt(tail.variance), rate = (tail.y - tail.x - tail.gap) * step;
  T sum = varying<T>(0.0, 0.0);
  JAX_OPS_KEEP_LOOP
  for (int node = effort.first_node; node < effort.end_node; ++node) {
    const double s = kCentreRules[node][0], weight = kCentreRules[node][1];
    const F64 fall = tail.y * step * -s, rise = tail.x * step * s;
    const F64 of_a = log1p_excess(fall), of_b = log1p_excess(rise);
    const Scaled power = exp_scaled(fma(tail.a - 1.0, of_a, fma(tail.b - 1.0, of_b, rate * s)));
    const F64 term = power.mantissa.rounded() * power_of_two(power.exponent) * weight;
    sum = sum + varying<T>(term, term * fma(tail.da, fall + of_a, tail.db * (rise + of_b)));
  }
  return sum * step * varying<T>(tail.au, tail.da * tail.u);
}

// The tail divided by x^a y^b (a + 1) / (a B(a, b)), for gap >= 0.
template <class T>
JAX_OPS_RARE T tail_ratio(const Tail& tail, Mask64 active, Effort effort) {
  const Mask64 central =
      active & (min(tail.a, tail.b) >= kLeastCentred) &
      (tail.gap * (tail.gap * (1 / (kCentreReach * kCentreReach))) < tail.variance);
  const T fraction = continued_fraction<T>(tail, active & ~central, effort);
  return any(central) ? select(central, quadrature<T>(tail, effort), fraction) : fraction;
}

// e^exponent (1 + series) - 1, which is small where a is.
inline F64 series_excess(Pair exponent, F64 series) {
  return fma(expm1_pair(max(-700.0, exponent.hi)).hi, 1.0 + series, series);
}

}  // namespace jax_ops::JAX_OPS_ISA::incomplete
