// The form in which I and K are computed, and how much work each dtype needs.
#pragma once

#include "math/common/times_exp.h"
#include "math/constants/bessel_orders.h"

namespace jax_ops::JAX_OPS_ISA::any_order {

// Every loop is bounded by one of these, whatever the operands.
struct Effort {
  double far;  // Debye's series serves where hypot(v, x) is at least this.
  int debye_terms, temme_terms, miller_steps;
};

template <class V>
inline constexpr Effort kEffort = kSame<V, F64> ? Effort{24, 17, 12, 84} : Effort{16, 11, 9, 36};

// A larger order gives NaN. Past this x, only the leading term of a series counts.
inline constexpr double kLargestOrder = 0x1p100;
inline constexpr double kLargestArgument = 0x1p400;

// A function y = factor e^exponent, which may be far out of range, and x y' / y.
struct Estimate {
  F64 factor;
  Pair exponent;
  F64 log_slope;
};

inline Estimate choose(Mask64 mask, Estimate yes, Estimate no) {
  return {select(mask, yes.factor, no.factor), select(mask, yes.exponent, no.exponent),
          select(mask, yes.log_slope, no.log_slope)};
}

// y or y', for positive finite x.
inline F64 value_or_slope(Estimate y, F64 x, bool slope) {
  if (!slope) return factor_times_exp(y.factor, y.exponent);
  const Centred<F64> rise = centre(abs(y.log_slope)), run = centre(x);
  const F64 ratio = select(y.log_slope == 0.0, 0.0, copysign(rise.mantissa, y.log_slope));
  return factor_times_exp(y.factor * ratio / run.mantissa,
                          y.exponent + Pair(kLn2) * (rise.k - run.k));
}

inline Mask64 is_regular(F64 v, F64 x) {
  return (abs(v) <= kLargestOrder) & (x > 0.0) & (x < kInfinity);
}

// The result at the other operands.
inline F64 at_edge(F64 v, F64 x, F64 at_zero, bool slope) {
  const F64 limit = select(x == kInfinity, slope ? -0.0 : 0.0, F64(kNaN));
  return select(abs(v) <= kLargestOrder, select(x == 0.0, at_zero, limit), kNaN);
}

}  // namespace jax_ops::JAX_OPS_ISA::any_order
