// sigmoid(x) = 1 / (1 + e^-x), and sigmoid(-a) = e / (1 + e) with e = e^-a.
#pragma once

#include "math/activations/tail.h"
#include "math/common/exp_ratio.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 sigmoid(F64 x) {
  const Exponential e(exp_scaled(-min(kTailLimit, abs(x))));
  return reflect_gate(x, Scaled{e.mantissa / e.plus(1), e.exponent}.rounded());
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

// e / (1 + e)^2.
inline F64 sigmoid_derivative(F64 x) {
  const Exponential e(exp_scaled(-min(kTailLimit, abs(x))));
  const Pair sum = e.plus(1);
  return scale(e.mantissa.hi / (sum * sum).rounded(), e.exponent);
}
inline auto sigmoid_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(min(kTailShortLimit, abs(x))); },
                [](F64 a) {
                  const Ratio e = exp2_ratio(a, -kLog2E.hi);
                  const F64 sum = e.denominator + e.numerator;
                  return Ratio{e.numerator * e.denominator, sum * sum};
                },
                Quotient(), Narrowing());
}

// The derivative of x sigmoid(u(x)) for an odd u, given e = e^-|u| and rate = |x u'(x)|. At -|x|
// it is e (1 + e - rate) / (1 + e)^2.
inline F64 sigmoid_gated_slope(F64 x, Exponential e, Pair rate) {
  const Pair sum = e.plus(1);
  const F64 ratio = (e.mantissa * (sum - rate)).rounded() / (sum * sum).rounded();
  return reflect_gate(x, scale(ratio, e.exponent));
}

// The same, given e = e^-u and rate = x u'(x).
inline Ratio sigmoid_gated_slope_estimate(Ratio e, F64 rate) {
  const F64 sum = e.denominator + e.numerator;
  return {e.denominator * fma(rate, e.numerator, sum), sum * sum};
}

JAX_OPS_OP(261, sigmoid, 1, kCostly);
JAX_OPS_OP(262, sigmoid_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
