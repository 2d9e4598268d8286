// e^-x I_v(x). Debye's series gives it at the least order v + n where that serves, and it steps
// down from there, which is the stable direction for I. A negative order is reflected.
#pragma once

#include "math/bessel_orders/second_kind.h"
#include "math/constants/gamma.h"

namespace jax_ops::JAX_OPS_ISA::any_order {

// For v >= 0, where the operands are regular.
JAX_OPS_RARE Estimate first_kind(F64 v, F64 x, Effort effort) {
  const F64 least_order = sqrt(max(fma(-x, x, effort.far * effort.far), 0.0));
  const F64 steps = max(-floor(v - least_order), 0.0), start = v + steps;
  const Debye series = debye(start, x, 1, effort.debye_terms);
  const Estimate y = {series.factor, series.excess - series.angle * v, series.log_slope(x, 1)};
  if (!any(steps > 0.0)) return y;

  // These are I_n / r^n, for r = x / (start + R) = e^-angle. They stay in range, and hardly vary
  // with the order at `start`, so it does no harm that that was rounded.
  const Pair span = series.radius + start;
  const F64 unit = 1.0 / span.hi, r = x * unit, r2 = r * r, twice_unit = unit + unit;
  F64 lower = series.factor;
  F64 upper = lower * fma(-span.hi / (series.radius.hi * series.radius.hi), series.decay, 1.0);
  for (F64 n = steps; any(n > 0.0); n = n - 1.0) {
    const F64 preceding = fma((v + n) * twice_unit, lower, r2 * upper);
    upper = select(n > 0.0, lower, upper);
    lower = select(n > 0.0, preceding, lower);
  }
  // Each step repeated the rounding error of `unit`.
  const F64 drift = steps * fma(-unit, span.lo, fma(-unit, span.hi, 1.0));
  const F64 log_slope = fma(x * r, upper / lower, v - x);
  return choose(steps > 0.0, {fma(lower, drift, lower), y.exponent, log_slope}, y);
}

// The function or its derivative, for any operands. `offset` is v less an integer, and at most 1/2
// in size. It is an argument since a v that was rounded may have lost it.
//
// For a = -v > 0, I_v = I_a + (2 / pi) sin(pi a) K_a.
JAX_OPS_RARE F64 scaled_i(F64 v, F64 offset, F64 x, bool slope, Effort effort) {
  const Mask64 regular = is_regular(v, x), reflected = (v < 0.0) & (offset != 0.0);
  const F64 a = select(regular, abs(v), 0.0), inside = select(regular, x, effort.far);
  F64 result = value_or_slope(first_kind(a, inside, effort), inside, slope);
  F64 at_zero = select(v == 0.0, slope ? -1.0 : 1.0, F64(0.0));
  if (slope) {
    at_zero = select(abs(v) == 1.0, 0.5, select((v > 0.0) & (v < 1.0), kInfinity, at_zero));
  }
  if (any(reflected)) {
    const F64 half_whole = 0.5 * rint(v - offset);
    const F64 turn = select(rint(half_whole) == half_whole, -offset, offset), turn2 = turn * turn;
    // Twice sin(pi a) / pi, lifted by 2^100 in case it is subnormal.
    const F64 sine = turn * 0x1p101 * fma(estrin(turn2, kSinPiTail), turn2, 1.0);
    const F64 decay = -2.0 * min(inside, kLargestArgument);
    const Estimate k = second_kind(a, inside, effort);
    const Estimate term = {k.factor * sine, k.exponent + decay - Pair(kLn2) * 100.0,
                           k.log_slope + decay};
    result = select(reflected, result + value_or_slope(term, inside, slope), result);
    at_zero = select(reflected, copysign(kInfinity, slope ? -turn : turn), at_zero);
  }
  return select(regular, result, at_edge(v, x, at_zero, slope));
}

}  // namespace jax_ops::JAX_OPS_ISA::any_order
