// The approximate GELU: x (1 + tanh(u / 2)) / 2 = x sigmoid(u), with u = x (linear + cubic x^2).
#pragma once

#include "math/activations/sigmoid.h"
#include "math/constants/activations.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, the tail and its derivative round to zero.
inline constexpr double kGeluTanhShortLimit = 12;
inline constexpr double kGeluTanhLimit = 22;

// u reaches 700 before the tail underflows, so a float64 would lose ten bits of e^-u.
struct GeluTanhTerms {
  Pair linear, cubic;

  explicit GeluTanhTerms(F64 x)
      : linear(Pair(kGeluTanhLinear) * x), cubic(Pair(kGeluTanhCubic) * x * exact_product(x, x)) {}

  // Not normalised, which saves time: the terms have one sign.
  Pair sum() const {
    const Pair high = exact_sum(linear.hi, cubic.hi);
    return {high.hi, high.lo + (linear.lo + cubic.lo)};
  }
};

inline F64 gelu_tanh(F64 x) {
  const F64 a = min(kGeluTanhLimit, abs(x));
  const Exponential e(exp_scaled(GeluTanhTerms(-a).sum()));
  return reflect_gated(x, e.times(a, e.plus(1)));
}

// e^-u, within 2^-43.
inline Ratio gelu_tanh_decay(F64 x) {
  return exp2_ratio(x, fma(x * x, -kGeluTanhCubic.hi * kLog2E.hi, -kGeluTanhLinear.hi * kLog2E.hi));
}

inline auto gelu_tanh_estimate() {
  return Stages(
      [](F32 x) { return to_f64(max(-kGeluTanhShortLimit, x)); },
      [](F64 x) { return sigmoid_times(x, gelu_tanh_decay(min(kGeluTanhShortLimit, x))); },
      Quotient());
}

inline Pair gelu_tanh_precise(F64 x) { return sigmoid_precise(GeluTanhTerms(x).sum()) * x; }

template <ShortFloat V>
auto gelu_tanh_stages(V) {
  return correctly_rounded<V, 42, with_tie_broken<gelu_tanh>, gelu_tanh_precise, Underflow::kYes>(
      gelu_tanh_estimate());
}

inline F64 gelu_tanh_derivative(F64 x) {
  const GeluTanhTerms terms(min(kGeluTanhLimit, abs(x)));
  const Pair u = terms.sum();
  const Pair rate = u + Pair(2.0 * terms.cubic.hi, 2.0 * terms.cubic.lo);
  return sigmoid_gated_slope(x, Exponential(exp_scaled(-u)), rate);
}
inline auto gelu_tanh_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(clamp(x, -kGeluTanhShortLimit, kGeluTanhShortLimit)); },
                [](F64 x) {
                  const F64 rate = x * fma(x * x, 3 * kGeluTanhCubic.hi, kGeluTanhLinear.hi);
                  return sigmoid_gated_slope_estimate(gelu_tanh_decay(x), rate);
                },
                Quotient(), Narrowing());
}

JAX_OPS_OP(267, gelu_tanh, 1, kCostly);
JAX_OPS_OP(268, gelu_tanh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
