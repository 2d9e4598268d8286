// 10^x = e^(x ln 10).
#pragma once

#include "math/constants/log.h"
#include "math/exponential/exp.h"

namespace jax_ops::JAX_OPS_ISA {

inline constexpr double kExp10Limit = 350;
inline constexpr double kLastExactPowerOfTen = 22;

inline Scaled exp10_scaled(F64 x) {
  return exp_scaled(Pair(kLn10) * clamp(x, -kExp10Limit, kExp10Limit));
}

inline F64 exp10(F64 x) { return exp10_scaled(x).rounded(); }

// Whole powers are exact, since one may be a tie: 100 is, in float8_e4m3fn.
inline Pair exp10_precise(F64 x) {
  const Pair power = normalized(exp_precise(Pair(kLn10) * x));
  const Mask64 exact = rint(clamp(x, 0.0, kLastExactPowerOfTen)) == x;
  return {power.hi, select(exact, 0.0, power.lo)};
}

template <ShortFloat V>
auto exp10_stages(V) {
  return rounded_exponential<kLn10, exp10, exp10_precise, V>();
}

// The factor goes in before the scaling, which alone may overflow or lose bits.
inline F64 exp10_derivative(F64 x) {
  const Scaled power = exp10_scaled(x);
  return scale(fma(power.mantissa.hi, kLn10.hi, power.mantissa.lo * kLn10.hi), power.exponent);
}
inline F32 exp10_derivative(F32 x) { return exponential_slope<kLn10>(x); }

template <FloatVector V>
V exp10_of_subnormal(V) {
  return 1.0;
}

JAX_OPS_OP(103, exp10, 1, kCostly);
JAX_OPS_OP(104, exp10_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
