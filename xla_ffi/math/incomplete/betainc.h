// The regularized incomplete beta function I(a, b, x) = 1 - I(b, a, 1 - x).
// One of those two is computed, as a multiple of the binomial probability of a and b.
#pragma once

#include "math/counts/score.h"
#include "math/incomplete/product.h"
#include "math/incomplete/tail.h"

namespace jax_ops::JAX_OPS_ISA {
namespace incomplete {

// The operands, with y = 1 - x exactly.
struct Beta {
  F64 a, b;
  Pair x, y;

  template <FloatVector V>
  static Beta of(V a, V b, V x) {
    return {to_f64(a), to_f64(b), Pair(to_f64(x)), counts::complement(to_f64(x))};
  }

  Beta mirrored() const { return {b, a, y, x}; }

  // Whether the whole probability lies at x = 0.
  Mask64 is_all_at_zero() const { return (a == 0.0) | isinf(b); }

  Mask64 is_defined() const {
    return (a >= 0.0) & (b >= 0.0) & (x.hi >= 0.0) & (y.hi >= 0.0) &
           ~(is_all_at_zero() & mirrored().is_all_at_zero()) & (isfinite(a + b) | isinf(max(a, b)));
  }
  Mask64 is_interior() const { return is_defined() & isfinite(a + b) & (min(x.hi, y.hi) > 0.0); }

  Mask64 suits_series() const {
    return (max(a, b * x.hi) <= kSeriesLimit) & (x.hi <= kSeriesReach);
  }
};

inline Beta select(Mask64 mask, Beta yes, Beta no) {
  return {select(mask, yes.a, no.a), select(mask, yes.b, no.b), select(mask, yes.x, no.x),
          select(mask, yes.y, no.y)};
}

JAX_OPS_RARE Weight binomial_weight(const Beta& at) {
  return Weight::of(counts::binomial_mass<Pair>(at.a, at.b, at.x, at.y));
}

// ln(x^a (a + b)! / (a! b!)), with an error in proportion to a, however small that is.
JAX_OPS_RARE Pair series_exponent(F64 a, F64 b, F64 x) {
  const F64 u = 1.0 / (b + 1.0), v = 1.0 / (a + b + 1.0), growth = max(a * u, 0x1p-60);
  auto [k, f] = log1p_argument(Pair(growth));
  const F64 leading = fma(-0.5, u, 1.0) * (log_reduced(k, f.hi, f.lo).rounded() / growth) - 1.0;
  const F64 small = u * v * counts::remainder_slope(u, v, kStirlingError);
  const Pair ln = normalized(log_of_any(x)) + log_pair(exact_sum(a, b) + 1.0);
  return (ln + (leading - small - counts::gammaln_per_unit(a))) * a;
}

// I(at) = e^exponent ratio b / (a + b), where `at` is the given operands or their mirror image.
// A Dual's slope is in the given a.
template <class T>
struct BetaTail {
  Mask64 by_series, is_mirrored;
  Beta at;
  Pair exponent;
  T ratio;
  F64 series;
  // For the series' derivative in b, which is proportional to a: an a that keeps it in range.
  F64 lifted_a;

  BetaTail(const Beta& given, Effort effort)
      : exponent(F64(0.0)), ratio(varying<T>(1.0, 0.0)), series(0.0) {
    const Pair total = exact_sum(given.a, given.b);
    const F64 gap = (-(total * given.x) + given.a).hi;
    const Mask64 interior = given.is_interior();
    const Mask64 near_zero = given.suits_series(), near_one = given.mirrored().suits_series();
    by_series = interior & (near_zero | near_one);
    is_mirrored = near_one | (~near_zero & (gap < 0.0));
    at = select(is_mirrored, given.mirrored(), given);
    lifted_a = kSame<T, Dual> ? select(by_series, max(at.a, 0x1p-200), at.a) : at.a;

    const F64 u = 1.0 / (at.a + 1.0), side = select(is_mirrored, F64(1.0), 0.0);
    const Tail tail = {.a = lifted_a,
                       .b = at.b,
                       .x = at.x.hi,
                       .y = at.y.hi,
                       .u = u,
                       .au = at.a * u,
                       .bx = at.b * at.x.hi,
                       .mean = total.hi * at.x.hi * u,
                       .gap = abs(gap),
                       .variance = at.a * (at.b / total.hi),
                       .da = 1.0 - side,
                       .db = side};
    if (const Mask64 others = interior & ~by_series; any(others)) {
      const Weight weight = binomial_weight(at);
      exponent = weight.exponent;
      ratio = tail_ratio<T>(tail, others, effort) * (weight.factor * (at.a + 1.0));
    }
    if (any(by_series)) {
      const T sum = power_series<T>(tail, by_series, effort);
      exponent = select(by_series, series_exponent(at.a, at.b, at.x.hi), exponent);
      ratio = select(by_series, sum + F64(1.0), ratio);
      series = value_of(sum);
    }
  }
};

JAX_OPS_RARE F64 regularized_beta(const Beta& given, Effort effort) {
  const BetaTail<F64> tail(given, effort);
  const F64 a = tail.at.a, b = tail.at.b, total = a + b;
  const Factor factor = Factor::of(tail.ratio) * (Factor::of(b) / Factor::of(total));
  const F64 direct = times_exp(factor, tail.exponent);
  F64 result = select(tail.is_mirrored, 1.0 - direct, direct);
  if (const Mask64 cancels = tail.by_series & tail.is_mirrored; any(cancels)) {
    const F64 other = fma(-b / total, series_excess(tail.exponent, tail.series), a / total);
    result = select(cancels, abs(other), result);
  }
  const Mask64 is_one = (given.y.hi == 0.0) | ((given.x.hi > 0.0) & given.is_all_at_zero());
  const F64 limit = select(is_one, F64(1.0), 0.0);
  return select(given.is_defined(), select(given.is_interior(), min(1.0, result), limit), kNaN);
}

// Minus the derivative in a, which is positive. The derivative of b / (a + b) is taken on paper, so
// that a tiny parameter is never divided by.
JAX_OPS_RARE F64 beta_shape_slope(const Beta& given, Effort effort) {
  const BetaTail<Dual> tail(given, effort);
  const Mask64 in_b = tail.is_mirrored;
  const F64 total = given.a + given.b, other = select(in_b, tail.lifted_a, given.b);
  // The series has no factor y^b.
  const Pair base = select(in_b & tail.by_series, Pair(kOne), given.x);
  const F64 score =
      counts::binomial_score(given.a, other, base) + tail.ratio.slope / tail.ratio.value;
  const F64 bracket =
      select(in_b, fma(total * score / other, given.a, 1.0), fma(total, score, -1.0));
  const Factor factor = Factor::of(tail.ratio.value) * Factor::of(bracket) * Factor::of(given.b);
  const F64 slope = times_exp(factor / (Factor::of(total) * Factor::of(total)), tail.exponent);
  return select(given.is_defined(), select(given.is_interior(), slope, 0.0), kNaN);
}

inline F64 density_at_zero(const Beta& at) {
  return select(at.a > 1.0, 0.0,
                select(at.a == 1.0, at.b, select(at.b > 0.0, F64(kInfinity), 0.0)));
}

// x^(a - 1) y^(b - 1) / B(a, b).
JAX_OPS_RARE F64 beta_density(const Beta& at) {
  const Weight weight = binomial_weight(at);
  const Factor above = Factor::of(weight.factor) * Factor::of(at.a) * Factor::of(at.b);
  const Factor below = Factor::of(at.a + at.b) * Factor::of(at.x.hi * at.y.hi);
  const F64 limit = select(at.x.hi == 0.0, density_at_zero(at),
                           select(at.y.hi == 0.0, density_at_zero(at.mirrored()), 0.0));
  const F64 density = select(at.is_interior(), times_exp(above / below, weight.exponent), limit);
  return select(at.is_defined(), density, kNaN);
}

}  // namespace incomplete

template <FloatVector V>
V betainc(V a, V b, V x) {
  const auto effort = incomplete::Effort::for_result<V>();
  return round_to<V>(incomplete::regularized_beta(incomplete::Beta::of(a, b, x), effort));
}

template <FloatVector V>
V betainc_derivative_x(V a, V b, V x) {
  const auto effort = incomplete::Effort::for_result<V>();
  return round_to<V>(-incomplete::beta_shape_slope(incomplete::Beta::of(a, b, x), effort));
}

template <FloatVector V>
V betainc_derivative_y(V a, V b, V x) {
  const auto effort = incomplete::Effort::for_result<V>();
  return round_to<V>(
      incomplete::beta_shape_slope(incomplete::Beta::of(a, b, x).mirrored(), effort));
}

template <FloatVector V>
V betainc_derivative_z(V a, V b, V x) {
  return round_to<V>(incomplete::beta_density(incomplete::Beta::of(a, b, x)));
}

JAX_OPS_OP(406, betainc, 3, kCostly);
JAX_OPS_OP(407, betainc_derivative_x, 3, kCostly);
JAX_OPS_OP(408, betainc_derivative_y, 3, kCostly);
JAX_OPS_OP(409, betainc_derivative_z, 3, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
