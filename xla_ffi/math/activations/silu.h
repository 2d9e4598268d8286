// silu(x) = x sigmoid(x).
#pragma once

#include "math/activations/sigmoid.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 silu(F64 x) {
  const F64 t = into_tail(x);
  return reflect_gated(x, Logistic::of(exp_scaled(t)).times(t));
}

inline auto silu_estimate() {
  return Stages(
      [](F32 x) { return to_f64(max(-kTailShortLimit, x)); },
      [](F64 x) { return sigmoid_times(x, exp2_ratio(min(kTailShortLimit, x), -kLog2E.hi)); },
      Quotient());
}

inline Pair silu_precise(F64 x) { return sigmoid_precise(x) * x; }

template <ShortFloat V>
auto silu_stages(V) {
  return correctly_rounded<V, 43, with_tie_broken<silu>, silu_precise, Underflow::kYes>(
      silu_estimate());
}

inline F64 silu_derivative(F64 x) {
  const F64 t = into_tail(x);
  return sigmoid_gated_slope(x, Logistic::of(exp_scaled(t)), t);
}
inline auto silu_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(clamp(x, -kTailShortLimit, kTailShortLimit)); },
                [](F64 x) { return sigmoid_gated_slope_estimate(exp2_ratio(x, -kLog2E.hi), x); },
                Quotient(), Narrowing());
}

inline F64 silu_of_subnormal(F64 x) { return gated_subnormal(x); }

JAX_OPS_OP(263, silu, 1, kCostly);
JAX_OPS_OP(264, silu_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
