// The approximate GELU: x (1 + tanh(u / 2)) / 2 = x sigmoid(u), with u = x (linear + cubic x^2).
#pragma once

#include "math/activations/sigmoid.h"
#include "math/constants/activations.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, the tail and its derivative round to zero.
inline constexpr double kGeluTanhShortLimit = 12;
inline constexpr double kGeluTanhLimit = 22;

// x (linear + cubic x^2), whose lo may reach 2^-46 of its hi. It reaches 700 before the tail
// underflows, so a float64 would lose ten bits of its exponential.
inline Pair gelu_tanh_cubic(F64 x, PairConstant cubic = kGeluTanhCubic) {
  const Pair square = exact_product(x, x);
  const F64 hi = fma(square.hi, cubic.hi, kGeluTanhLinear.hi);
  const F64 small = fma(square.lo, cubic.hi, fma(square.hi, cubic.lo, kGeluTanhLinear.lo));
  return Pair(hi, fma(square.hi, cubic.hi, kGeluTanhLinear.hi - hi) + small) * x;
}

inline auto gelu_tanh_stages(F64) {
  return Stages([](F64 x) { return gelu_tanh_cubic(into_tail(x, kGeluTanhLimit)); },
                [](Pair u) { return exp_scaled(u); },
                [](Scaled e, F64 x) {
                  return reflect_gated(x, Logistic::of(e).times(into_tail(x, kGeluTanhLimit)));
                });
}
inline F64 gelu_tanh(F64 x) { return gelu_tanh_stages(x)(x); }

// e^-u, within 2^-43.
inline Ratio gelu_tanh_decay(F64 x) {
  constexpr double kLinear = kGeluTanhLinear.hi + kGeluTanhLinear.lo;
  return exp2_ratio(x, fma(x * x, -kGeluTanhCubic.hi * kLog2E.hi, -kLinear * kLog2E.hi));
}

inline auto gelu_tanh_estimate() {
  return Stages(
      [](F32 x) { return to_f64(max(-kGeluTanhShortLimit, x)); },
      [](F64 x) { return sigmoid_times(x, gelu_tanh_decay(min(kGeluTanhShortLimit, x))); },
      Quotient());
}

inline Pair gelu_tanh_precise(F64 x) { return sigmoid_precise(gelu_tanh_cubic(x)) * x; }

template <ShortFloat V>
auto gelu_tanh_stages(V) {
  return correctly_rounded<V, 42, with_tie_broken<gelu_tanh>, gelu_tanh_precise, Underflow::kYes>(
      gelu_tanh_estimate());
}

inline F64 gelu_tanh_derivative(F64 x) {
  const F64 t = into_tail(x, kGeluTanhLimit);
  const Pair rate = gelu_tanh_cubic(t, kGeluTanhRateCubic);
  return sigmoid_gated_slope(x, Logistic::of(exp_scaled(gelu_tanh_cubic(t))), rate.hi, rate.lo);
}
inline auto gelu_tanh_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(clamp(x, -kGeluTanhShortLimit, kGeluTanhShortLimit)); },
                [](F64 x) {
                  const F64 rate = x * fma(x * x, kGeluTanhRateCubic.hi, kGeluTanhLinear.hi);
                  return sigmoid_gated_slope_estimate(gelu_tanh_decay(x), rate);
                },
                Quotient(), Narrowing());
}

inline F64 gelu_tanh_of_subnormal(F64 x) { return gated_subnormal(x); }

JAX_OPS_OP(267, gelu_tanh, 1, kCostly);
JAX_OPS_OP(268, gelu_tanh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
