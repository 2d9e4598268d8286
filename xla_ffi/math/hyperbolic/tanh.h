// tanh x = g / (g + 2), with g = e^2x - 1.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/hyperbolic.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, tanh x rounds to 1.
inline constexpr double kTanhLimit = 20;
// Past these, its derivative rounds to zero.
inline constexpr double kTanhDerivativeShortLimit = 53;
inline constexpr double kTanhDerivativeLimit = 374;

// Monotonic: the error of g is far below its step from one x to the next, and only the quotient,
// in twice the precision, is rounded.
inline auto tanh_stages(F64) {
  return Stages([](F64 x) { return expm1_pair(2.0 * min(kTanhLimit, abs(x))); },
                [](Pair growth, F64 x) {
                  const Pair sum = exact_sum(growth.hi, 2.0);
                  return copysign((growth / Pair(sum.hi, sum.lo + growth.lo)).rounded(), x);
                });
}
inline F64 tanh(F64 x) { return tanh_stages(x)(x); }

// One ratio of polynomials covers all of float32, in fewer steps than an exponential takes.
inline auto tanh_estimate() {
  return Stages([](F32 x) { return to_f64(clamp(x, -kTanhShortLimit, kTanhShortLimit)); },
                [](F64 x) {
                  return Ratio{x * horner(x * x, kTanhEstimateNumerator),
                               horner(x * x, kTanhEstimateDenominator)};
                },
                Quotient());
}

inline Pair tanh_precise(F64 x) {
  const Pair growth = expm1_precise(Pair(x + x));
  return growth / (growth + 2.0);
}

template <ShortFloat V>
auto tanh_stages(V) {
  return correctly_rounded<V, 39, tanh, tanh_precise>(tanh_estimate());
}

// The derivative 4d / (1 + d)^2, where d = e^-2|x|, from 2^64 d: so nothing underflows before the
// division.
template <FloatVector V>
V tanh_derivative_from(V scaled_decay) {
  return scaled_decay / fma(scaled_decay, fma(scaled_decay, V(0x1p-66), V(0.5)), V(0x1p62));
}

inline F64 tanh_derivative(F64 x) {
  const Scaled decay = exp_scaled(-2.0 * min(kTanhDerivativeLimit, abs(x)));
  return tanh_derivative_from(decay.mantissa.rounded() * power_of_two(decay.exponent + 64));
}

inline F32 tanh_derivative(F32 x) {
  // Rounds -2|x| / ln 2 to an integer k, and leaves the exponent field of 2^(k + 64) in the low
  // bits.
  constexpr float kShift = 0x1.8p23 + 127 + 64;
  const F32 size = min(kTanhDerivativeShortLimit, abs(x));
  const F32 shifted = fma(size, -2 * kLog2E.hi, kShift), k = shifted - kShift;
  const F32 r = fma(k, kHalfLn2Floats[1], fma(k, kHalfLn2Floats[0], size));
  return tanh_derivative_from(horner(r, kSquaredDecay) * from_bits(to_bits(shifted) << 23));
}

JAX_OPS_OP(202, tanh, 1, kCostly);
JAX_OPS_OP(212, tanh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
