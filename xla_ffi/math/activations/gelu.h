// gelu(x) = x erfc(-x / sqrt(2)) / 2: x times the normal distribution function.
#pragma once

#include "math/activations/tail.h"
#include "math/common/erfc_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/activations.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, the tail and its derivative round to zero.
inline constexpr double kGeluShortLimit = kErfcShortLimit / kGeluScale.hi;
inline constexpr double kGeluLimit = kErfcLimit / kGeluScale.hi;

// erfcx(a / sqrt(2)).
inline Pair gelu_erfcx(F64 a) {
  const Pair z = Pair(kGeluScale) * a;
  return erfcx_pair(z.hi, z.lo);
}

// e^(-a^2 / 2) factor / 2.
inline F64 gelu_tail(F64 a, Pair factor) {
  const Scaled twice = exp_times(exact_product(a, -0.5 * a), factor);
  return SmallPower(twice.exponent - 1).times(twice.mantissa.rounded());
}

inline F64 gelu(F64 x) {
  const F64 a = min(kGeluLimit, abs(x));
  return reflect_gated(x, -gelu_tail(a, gelu_erfcx(a) * a));
}

inline auto gelu_estimate() {
  return Stages([](F32 x) { return to_f64(min(kGeluShortLimit, abs(x))); },
                [](F64 a) {
                  const F64 z = a * kGeluScale.hi;
                  auto [numerator, denominator] = erfcx_ratio(z);
                  return gaussian_times(z, {numerator * (0.5 * a), denominator});
                },
                Quotient(), [](F64 tail, F32 x) { return to_f64(max(-0.0, x)) - tail; });
}

inline Pair gelu_precise(F64 x) { return erfc_precise(Pair(kGeluScale) * -x) * (0.5 * x); }

template <ShortFloat V>
auto gelu_stages(V) {
  return correctly_rounded<V, 39, with_tie_broken<gelu>, gelu_precise, Underflow::kYes>(
      gelu_estimate());
}

// At -a it is e^(-a^2 / 2) (erfcx(a / sqrt(2)) - a sqrt(2 / pi)) / 2.
inline F64 gelu_derivative(F64 x) {
  const F64 a = min(kGeluLimit, abs(x));
  return reflect_gate(x, gelu_tail(a, gelu_erfcx(a) - Pair(kGeluSlopeScale) * a));
}
inline auto gelu_derivative_stages(F32) {
  return Stages([](F32 x) { return min(kErfcShortLimit, to_f64(abs(x)) * kGeluScale.hi); },
                [](F64 z) {
                  auto [numerator, denominator] = erfcx_ratio(z);
                  return gaussian_times(
                      z, {fma(z * -kTwoOverSqrtPi, denominator, numerator), 2.0 * denominator});
                },
                Quotient(),
                [](F64 tail, F32 x) { return round_to<F32>(reflect_gate(to_f64(x), tail)); });
}

inline F64 gelu_of_subnormal(F64 x) { return gated_subnormal(x); }

JAX_OPS_OP(265, gelu, 1, kCostly);
JAX_OPS_OP(266, gelu_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
