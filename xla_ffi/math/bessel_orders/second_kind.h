// e^x K_v(x). Short of where Debye's series serves, it starts from an order m with |m| <= 1/2, and
// steps up, which is the stable direction for K. Both ways to start are from N. M. Temme, "On the
// numerical evaluation of the modified Bessel function of the third kind", 1975.
#pragma once

#include "math/bessel_orders/debye.h"

namespace jax_ops::JAX_OPS_ISA::any_order {

inline constexpr double kTemmeSeriesUpTo = 2;

// K_m, and (x / 2) K_(m + 1).
struct Neighbours {
  F64 lower, upper;
};

// By a power series, given ln(2 / x). These lack the factor e^x.
inline Neighbours start_by_series(F64 m, F64 x, Pair ln, int terms) {
  const F64 m2 = m * m, even = horner(m2, kTemmeEvenPart), odd = horner(m2, kTemmeOddPart);
  const F64 gamma_above = 1.0 / fma(m, odd, even), gamma_below = 1.0 / fma(-m, odd, even);

  const Pair signed_t = ln * m, t = flip_sign(signed_t, signed_t.hi);
  const F64 size = max(t.hi, 0x1p-60), growth = expm1_pair(size).hi;
  const F64 rise = fma(t.lo, growth + 1.0, growth), large = rise + 1.0, small = 1.0 / large;
  const F64 twice_sinh_over_t = fma(rise, small, rise) / size;

  F64 f = 0.5 * gamma_above * gamma_below *
          fma(even * ln.hi, twice_sinh_over_t, -odd * (large + small));
  F64 p = 0.5 * gamma_above * select(m < 0.0, small, large);
  F64 q = 0.5 * gamma_below * select(m < 0.0, large, small);
  Neighbours sums = {f, p};
  F64 weight = 1.0;
  const F64 quarter_square = 0.25 * x * x;
  JAX_OPS_KEEP_LOOP
  for (int k = 1; k <= terms; ++k) {
    const F64 inverse = 1.0 / (k * k - m2);
    f = fma(f, k, p + q) * inverse;
    p = p * ((k + m) * inverse);
    q = q * ((k - m) * inverse);
    weight = weight * (quarter_square * (1.0 / k));
    sums = {fma(weight, f, sums.lower), fma(weight, fma(f, -k, p), sums.upper)};
  }
  return sums;
}

// By Miller's backward recurrence for Kummer's U(m + 1/2 + n, 2m + 1, 2x), of which a weighted sum
// is known.
inline Neighbours start_by_recurrence(F64 m, F64 x, int steps) {
  const F64 m2 = m * m, twice_x = x + x;
  F64 u = 1.0, later = 0.0, sum = 1.0;  // `later` is the next U, times its coefficient.
  JAX_OPS_KEEP_LOOP
  for (int n = steps; n > 0; --n) {
    const F64 coefficient = (n - 0.5) * (n - 0.5) - m2;
    const F64 earlier = fma(twice_x + 2 * n, u, -later);
    later = coefficient * u;
    u = earlier;
    sum = fma(coefficient * (1.0 / n), sum, u);
  }
  const F64 unit = kBesselKScale / (sqrt(x) * sum);
  return {unit * u, 0.5 * unit * fma(m + 0.5 + x, u, -later)};
}

// For v and x under effort.far.
JAX_OPS_RARE Estimate second_kind_nearby(F64 v, F64 x, Effort effort) {
  const F64 steps = rint(v), m = v - steps;
  const Pair ln = Pair(kLn2) - log_for_pow(x);
  const Mask64 by_series = x <= kTemmeSeriesUpTo;
  Neighbours k = {0.0, 0.0};
  if (any(~by_series)) k = start_by_recurrence(m, x, effort.miller_steps);
  if (any(by_series)) {
    const Neighbours series = start_by_series(m, x, ln, effort.temme_terms);
    k = {select(by_series, series.lower, k.lower), select(by_series, series.upper, k.upper)};
  }
  // These are (x / 2)^n K_(m + n), which cannot overflow.
  const F64 quarter_square = 0.25 * x * x;
  for (F64 n = 1.0; any(n <= steps); n = n + 1.0) {
    const F64 following = fma(m + n, k.upper, quarter_square * k.lower);
    k = {select(n <= steps, k.upper, k.lower), select(n <= steps, following, k.upper)};
  }
  return {k.lower, ln * steps + select(by_series, x, 0.0), fma(k.upper / k.lower, -2.0, x + v)};
}

// For v >= 0, where the operands are regular.
JAX_OPS_RARE Estimate second_kind(F64 v, F64 x, Effort effort) {
  const Mask64 nearby = fma(v, v, x * x) < effort.far * effort.far;
  Estimate y = {0.0, Pair(0.0), 0.0};
  if (any(~nearby)) {
    const Debye series = debye(v, x, -1, effort.debye_terms);
    y = {series.factor, series.angle * v - series.excess, series.log_slope(x, -1)};
  }
  if (!any(nearby)) return y;
  // The other lanes get operands that ask for the least work.
  return choose(nearby, second_kind_nearby(select(nearby, v, 0.0), select(nearby, x, 4.0), effort),
                y);
}

// The function or its derivative, for any operands.
JAX_OPS_RARE F64 scaled_k(F64 v, F64 x, bool slope, Effort effort) {
  const Mask64 regular = is_regular(v, x);
  const F64 inside = select(regular, x, effort.far);
  const Estimate y = second_kind(select(regular, abs(v), 0.0), inside, effort);
  const F64 edge = at_edge(v, x, slope ? -kInfinity : kInfinity, slope);
  return select(regular, value_or_slope(y, inside, slope), edge);
}

}  // namespace jax_ops::JAX_OPS_ISA::any_order
