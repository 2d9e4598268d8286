// 2^x = e^(x ln 2).
#pragma once

#include "math/exponential/exp.h"

namespace jax_ops::JAX_OPS_ISA {

inline constexpr double kExp2Limit = 1100;

// As `exp_scaled`, but the reduction is exact.
inline Scaled exp2_scaled(F64 unlimited) {
  const F64 x = clamp(unlimited, -kExp2Limit, kExp2Limit), shifted = x + kRoundingShift;
  const F64 rest = x - (shifted - kRoundingShift), r = rest * kLn2.hi, r2 = r * r;
  const F64 hi = fma(rest, kLn2.hi, 1.0);
  const F64 lo = fma(rest, kLn2.lo, fma(rest, kLn2.hi, 1.0 - hi));
  return {{hi, fma(even_odd_horner(r, r2, kExpTail), r2, lo)}, to_bits(shifted)};
}

inline F64 exp2(F64 x) { return exp2_scaled(x).rounded(); }

// Exact at integers, since half the least subnormal is a tie.
inline Pair exp2_precise(F64 x) {
  const RoundedInteger k = round_product(x, 1.0);
  return exp_precise(Pair(kLn2) * (x - k.value)) * power_of_two(k.bits);
}

template <ShortFloat V>
auto exp2_stages(V) {
  return rounded_exponential<kLn2, exp2, exp2_precise, V>();
}

// The factor goes in before the scaling, which alone may overflow or lose bits.
inline F64 exp2_derivative(F64 x) {
  const Scaled power = exp2_scaled(x);
  return scale(fma(power.mantissa.hi, kLn2.hi, power.mantissa.lo * kLn2.hi), power.exponent);
}
inline F32 exp2_derivative(F32 x) { return exponential_slope<kLn2>(x); }

template <FloatVector V>
V exp2_of_subnormal(V) {
  return 1.0;
}

JAX_OPS_OP(101, exp2, 1, kCostly);
JAX_OPS_OP(102, exp2_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
