// The regularized incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x).
// The tail away from the mean is computed, as a multiple of x^a e^-x / gamma(a + 1).
#pragma once

#include "math/counts/score.h"
#include "math/incomplete/product.h"
#include "math/incomplete/tail.h"

namespace jax_ops::JAX_OPS_ISA {
namespace incomplete {

JAX_OPS_RARE Weight poisson_weight(F64 a, F64 x) {
  return Weight::of(counts::poisson_mass<Pair>(a, x));
}

inline Mask64 gamma_is_defined(F64 a, F64 x) {
  return (a >= 0.0) & (x >= 0.0) & (max(a, x) > 0.0) & isfinite(min(a, x));
}
inline Mask64 gamma_is_interior(F64 a, F64 x) {
  return (a >= 0.0) & isfinite(a) & (x > 0.0) & isfinite(x);
}

// P = e^exponent ratio, or, where `upper`, Q = a e^exponent ratio.
template <class T>
struct GammaTail {
  Mask64 interior, by_series, upper;
  Pair exponent;
  T ratio;
  F64 series;

  GammaTail(F64 a, F64 x, Effort effort)
      : interior(gamma_is_interior(a, x)),
        by_series(interior & (max(a, x) <= kSeriesLimit)),
        upper(~by_series & (x > a)),
        exponent(F64(0.0)),
        ratio(varying<T>(1.0, 0.0)),
        series(0.0) {
    const F64 u = select(upper, 0.0, 1.0 / (a + 1.0)), side = select(upper, F64(1.0), 0.0);
    const Tail tail = {.a = a,
                       .b = a,
                       .x = side,
                       .y = 1.0 - side,
                       .u = u,
                       .au = select(upper, 1.0, a * u),
                       .bx = select(upper, a, x),
                       .mean = select(upper, 1.0, x * u),
                       .gap = abs(a - x),
                       .variance = a,
                       .da = 1.0 - side,
                       .db = side};
    if (const Mask64 others = interior & ~by_series; any(others)) {
      const Weight weight = poisson_weight(a, x);
      exponent = weight.exponent;
      ratio = tail_ratio<T>(tail, others, effort) * (weight.factor * select(upper, 1.0, a + 1.0));
    }
    if (any(by_series)) {
      const T sum = power_series<T>(tail, by_series, effort);
      const Pair per_unit = normalized(log_of_any(x)) - counts::gammaln_per_unit(a);
      exponent = select(by_series, per_unit * a, exponent);
      ratio = select(by_series, sum + F64(1.0), ratio);
      series = value_of(sum);
    }
  }
};

JAX_OPS_RARE F64 regularized_gamma(F64 a, F64 x, bool wants_upper, Effort effort) {
  const GammaTail<F64> tail(a, x, effort);
  const Factor factor = Factor::of(tail.ratio) * Factor::of(select(tail.upper, a, 1.0));
  const F64 direct = times_exp(factor, tail.exponent);
  F64 result = select(wants_upper ? tail.upper : ~tail.upper, direct, 1.0 - direct);
  if (wants_upper && any(tail.by_series)) {
    result = select(tail.by_series, abs(series_excess(tail.exponent, tail.series)), result);
  }
  const F64 limit = select(isinf(x), F64(wants_upper ? 0 : 1), wants_upper ? 1 : 0);
  return select(gamma_is_defined(a, x), select(tail.interior, min(1.0, result), limit), kNaN);
}

// The derivative of Q in a, which is positive.
JAX_OPS_RARE F64 gamma_shape_slope(F64 a, F64 x, Effort effort) {
  const GammaTail<Dual> tail(a, x, effort);
  const F64 score = counts::poisson_score(a, x) + tail.ratio.slope / tail.ratio.value;
  const F64 bracket = select(tail.upper, fma(a, score, 1.0), score);
  const F64 slope = times_exp(Factor::of(tail.ratio.value) * Factor::of(bracket), tail.exponent);
  return select(gamma_is_defined(a, x), select(tail.interior, slope, 0.0), kNaN);
}

// x^(a - 1) e^-x / gamma(a).
JAX_OPS_RARE F64 gamma_density(F64 a, F64 x) {
  const Weight weight = poisson_weight(a, x);
  const F64 density = times_exp(Factor::of(a * weight.factor) / Factor::of(x), weight.exponent);
  const F64 limit = select((x == 0.0) & (a <= 1.0), select(a == 1.0, F64(1.0), kInfinity), 0.0);
  return select(gamma_is_defined(a, x), select(gamma_is_interior(a, x), density, limit), kNaN);
}

}  // namespace incomplete

template <FloatVector V>
V gammainc(V a, V x) {
  const auto effort = incomplete::Effort::for_result<V>();
  return round_to<V>(incomplete::regularized_gamma(to_f64(a), to_f64(x), false, effort));
}

template <FloatVector V>
V gammaincc(V a, V x) {
  const auto effort = incomplete::Effort::for_result<V>();
  return round_to<V>(incomplete::regularized_gamma(to_f64(a), to_f64(x), true, effort));
}

template <FloatVector V>
V gammaincc_derivative_x(V a, V x) {
  const auto effort = incomplete::Effort::for_result<V>();
  return round_to<V>(incomplete::gamma_shape_slope(to_f64(a), to_f64(x), effort));
}

template <FloatVector V>
V gammainc_derivative_y(V a, V x) {
  return round_to<V>(incomplete::gamma_density(to_f64(a), to_f64(x)));
}

template <FloatVector V>
V gammainc_derivative_x(V a, V x) {
  return -gammaincc_derivative_x(a, x);
}

template <FloatVector V>
V gammaincc_derivative_y(V a, V x) {
  return -gammainc_derivative_y(a, x);
}

JAX_OPS_OP(400, gammainc, 2, kCostly);
JAX_OPS_OP(401, gammainc_derivative_x, 2, kCostly);
JAX_OPS_OP(402, gammainc_derivative_y, 2, kCostly);
JAX_OPS_OP(403, gammaincc, 2, kCostly);
JAX_OPS_OP(404, gammaincc_derivative_x, 2, kCostly);
JAX_OPS_OP(405, gammaincc_derivative_y, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
