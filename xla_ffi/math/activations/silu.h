// silu(x) = x sigmoid(x).
#pragma once

#include "math/activations/sigmoid.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 silu(F64 x) {
  const F64 a = min(kTailLimit, abs(x));
  const Exponential e(exp_scaled(-a));
  return reflect_gated(x, e.times(a, e.plus(1)));
}

inline F64 silu_estimate(F64 x) {
  const F64 raised = max(-kTailShortLimit, x);
  return sigmoid_estimate_times(raised, exp2_ratio(min(kTailShortLimit, raised), -kLog2E.hi));
}

inline Pair silu_precise(F64 x) { return sigmoid_precise(x) * x; }

template <ShortFloat V>
V silu(V x) {
  return correctly_rounded<silu_estimate, 43, silu, silu_precise>(x);
}

inline F64 silu_derivative(F64 x) {
  const F64 a = min(kTailLimit, abs(x));
  return sigmoid_gated_slope(x, Exponential(exp_scaled(-a)), Pair(a));
}
inline F32 silu_derivative(F32 x) {
  const F64 clamped = to_f64(clamp(x, -kTailShortLimit, kTailShortLimit));
  return round_to<F32>(sigmoid_gated_slope_estimate(exp2_ratio(clamped, -kLog2E.hi), clamped));
}

JAX_OPS_OP(263, silu, 1, kCostly);
JAX_OPS_OP(264, silu_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
