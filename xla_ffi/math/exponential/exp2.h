// 2^x = e^(x ln 2).
#pragma once

#include "math/exponential/exp.h"

namespace jax_ops::JAX_OPS_ISA {

inline constexpr double kExp2Limit = 1100;

inline Scaled exp2_scaled(F64 x) {
  return exp_scaled(Pair(kLn2) * clamp(x, -kExp2Limit, kExp2Limit));
}

inline F64 exp2(F64 x) { return exp2_scaled(x).rounded(); }

// Exact at integers, since half the least subnormal is a tie.
inline Pair exp2_precise(F64 x) {
  const RoundedInteger k = round_product(x, 1.0);
  return exp_precise(Pair(kLn2) * (x - k.value)) * power_of_two(k.bits);
}

template <ShortFloat V>
auto exp2_stages(V) {
  return rounded_exponential<V, kLn2, exp2, exp2_precise>();
}

// The factor goes in before the scaling, which alone may overflow or lose bits.
inline F64 exp2_derivative(F64 x) {
  const Scaled power = exp2_scaled(x);
  return scale(fma(power.mantissa.hi, kLn2.hi, power.mantissa.lo * kLn2.hi), power.exponent);
}
inline auto exp2_derivative_stages(F32) {
  return exponential_estimate<kLn2>().then([](F64 y) { return round_to<F32>(y * kLn2.hi); });
}

JAX_OPS_OP(101, exp2, 1, kCostly);
JAX_OPS_OP(102, exp2_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
