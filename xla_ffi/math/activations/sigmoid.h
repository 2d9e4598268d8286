// sigmoid(x) = 1 / (1 + e^-x), and sigmoid(-a) = e / (1 + e) with e = e^-a.
#pragma once

#include "math/activations/tail.h"
#include "math/common/exp_ratio.h"
#include "math/common/logistic_slope.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 sigmoid(F64 x) {
  auto [mantissa, power] = Logistic::of(exp_scaled(into_tail(x)));
  return reflect_gate(x, power.times(mantissa.rounded()));
}

// factor * sigmoid(x), given e^-x.
inline Ratio sigmoid_times(F64 factor, Ratio e) {
  return {factor * e.denominator, e.denominator + e.numerator};
}

inline auto sigmoid_estimate() {
  return Stages([](F32 x) { return to_f64(clamp(x, -kTailShortLimit, kTailShortLimit)); },
                [](F64 x) { return sigmoid_times(1.0, exp2_ratio(x, -kLog2E.hi)); }, Quotient());
}

// Near 0 this is 1/2 + x/4 - x^3/48. The first two terms can make a tie, and the low part keeps
// what breaks it.
JAX_OPS_RARE Pair sigmoid_precise(Pair x) { return Pair(F64(1.0)) / (exp_precise(-x) + 1.0); }
inline Pair sigmoid_precise(F64 x) { return sigmoid_precise(Pair(x)); }

template <ShortFloat V>
auto sigmoid_stages(V) {
  return correctly_rounded<V, 43, sigmoid, sigmoid_precise, Underflow::kYes>(sigmoid_estimate());
}

template <FloatVector V>
V sigmoid_derivative(V x) {
  return logistic_slope<1>(copysign(x, -1.0));
}

// The derivative of x sigmoid(u(x)) for an odd u, given g = sigmoid(u) and rate = x u'(x) at -|x|.
// There it is g (1 + rate (1 - g)). rate_lo is a small F64 or absent.
inline F64 sigmoid_gated_slope(F64 x, Logistic gate, F64 rate, auto... rate_lo) {
  const F64 g = gate.mantissa.rounded() * gate.power.value();
  F64 factor = fma(-rate, g, 1.0 + rate);
  ((factor = fma(rate_lo, 1.0 - g, factor)), ...);
  return reflect_gate(x, gate.times(factor));
}

// The same, given e = e^-u and rate = x u'(x).
inline Ratio sigmoid_gated_slope_estimate(Ratio e, F64 rate) {
  const F64 sum = e.denominator + e.numerator;
  return {e.denominator * fma(rate, e.numerator, sum), sum * sum};
}

inline F64 sigmoid_of_subnormal(F64) { return 0.5; }

JAX_OPS_OP(261, sigmoid, 1, kCostly);
JAX_OPS_OP(262, sigmoid_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
