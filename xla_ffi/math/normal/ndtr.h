// The normal distribution function, erfc(-x / sqrt(2)) / 2. It is the gate of GELU, whose tail it
// shares.
#pragma once

#include "math/activations/gelu.h"
#include "math/common/exp_float32.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, the density and the tail are zero in float64.
inline constexpr double kNdtrLimit = 40;

inline auto ndtr_stages(F64) {
  return Stages(
      [](F64 x) { return gelu_erfcx(min(kNdtrLimit, abs(x))); },
      [](Pair s, F64 x) { return reflect_gate(x, gelu_tail(min(kNdtrLimit, abs(x)), s)); });
}
inline F64 ndtr(F64 x) { return ndtr_stages(x)(x); }

inline auto ndtr_estimate() {
  return Stages([](F32 x) { return to_f64(min(kGeluShortLimit, abs(x))); },
                [](F64 a) {
                  const F64 z = a * kGeluScale.hi;
                  return gaussian_times(z, erfcx_ratio(z));
                },
                Quotient(), [](F64 twice, F32 x) { return reflect_gate(to_f64(x), 0.5 * twice); });
}

inline Pair ndtr_precise(F64 x) { return erfc_precise(Pair(kGeluScale) * -x) * 0.5; }

template <ShortFloat V>
auto ndtr_stages(V) {
  return correctly_rounded<V, 39, ndtr, ndtr_precise, Underflow::kYes>(ndtr_estimate());
}

// The density, e^(-x^2 / 2) / sqrt(2 pi).
inline F64 ndtr_derivative(F64 x) { return gelu_tail(min(kNdtrLimit, abs(x)), kGeluSlopeScale); }
inline F32 ndtr_derivative(F32 x) {
  const F32 a = min(kGeluShortLimit, abs(x)), half = -0.5 * a, exponent = a * half;
  return PlainExp::of(exponent, fma(a, half, -exponent)).times(0.5 * kGeluSlopeScale.hi);
}

inline F64 ndtr_of_subnormal(F64) { return 0.5; }

JAX_OPS_OP(312, ndtr, 1, kCostly);
JAX_OPS_OP(313, ndtr_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
