// ln(e^x + e^y) = max(x, y) + ln(1 + e^-|x - y|).
#pragma once

#include "math/constants/logaddexp.h"
#include "math/exponential/exp.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
V max_or_nan(V x, V y) {
  return select(isnan(x), x, max(x, y));
}

// e^-|x - y|, from the exact difference. Where that is NaN, as for equal infinities, it gives 0.
inline Scaled exp_of_gap(F64 x, F64 y) {
  const Pair gap = exact_sum(min(x, y), -max(x, y));
  return exp_scaled(select(gap.hi > -kExpLimit, gap, Pair(F64(-kExpLimit))));
}
inline F64 exp_of_gap(F32 x, F32 y) {
  return exp_estimate_in_range(-min(abs(to_f64(x) - to_f64(y)), kExpShortLimit));
}

// ln(1 + f) = 2 atanh(t / 2), as in `log_reduced`, but a longer series spares the reduction.
inline F64 logaddexp(F64 x, F64 y) {
  auto [mantissa, exponent] = exp_of_gap(x, y);
  const Pair sum = normalized(mantissa);
  const F64 f = scale(sum.hi, exponent), half_f = 0.5 * f;
  const F64 t = f / (1.0 + half_f);
  const F64 t2 = t * t, falling = fma(t, -0.5, 1.0);
  const F64 remainder = fma(scale(sum.lo, exponent), falling, fma(-t, half_f, f - t));
  const F64 small = remainder * fma(0.25 * t2, falling, falling);
  const Pair excess =
      ordered_sum(t, fma(even_odd_horner(t2, t2 * t2, kLogAddExpTail), t2 * t, small));
  return max_or_nan(x, y) + excess.hi + excess.lo;
}

inline F32 logaddexp(F32 x, F32 y) {
  const F64 ratio = exp_of_gap(x, y);
  const F64 s = ratio / (2.0 + ratio);
  return round_to<F32>(fma(horner(s * s, kLogAddExpEstimate), s, to_f64(max_or_nan(x, y))));
}

// 1 / (1 + e^(y - x)). Equal infinities share the derivative, as other equal operands do.
template <FloatVector V>
V logaddexp_derivative_x(V x, V y) {
  V ratio;
  if constexpr (kSame<V, F32>) {
    ratio = round_to<F32>(exp_of_gap(x, y));
  } else {
    ratio = exp_of_gap(x, y).rounded();
  }
  const V share = select(x < y, ratio, select(x > y, V(1.0), kNaN)) / (1.0 + ratio);
  return select(x == y, 0.5, share);
}

JAX_OPS_OP(114, logaddexp, 2, kCostly);
JAX_OPS_OP(115, logaddexp_derivative_x, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
