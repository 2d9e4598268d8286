// e^x.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/op.h"
#include "math/common/quick_rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, e^x rounds to zero or infinity. Clamping keeps infinities on the fast path.
inline constexpr double kExpShortLimit = 200;
inline constexpr double kExpLimit = 800;

inline F64 exp(F64 x) { return exp_scaled(clamp(x, -kExpLimit, kExpLimit)).rounded(); }

// b^x within 2^-38, given ln b. Results that are subnormal in float32 are declined.
inline Estimate exponential_estimate(F32 x, double ln_base) {
  constexpr double kBiasedShift = kRoundingShift + 1023;
  const double log2_base = ln_base * kLog2E.hi;
  const F64 wide = to_f64(clamp(x, -kExpShortLimit, kExpShortLimit));
  const F64 shifted = fma(wide, log2_base, kBiasedShift);
  const F64 r = fma(shifted - kBiasedShift, -kLn2.hi, wide * ln_base);
  const F64 power = from_bits(to_bits(shifted) << 52);
  return {fma(even_odd_horner(r, r * r, kExpm1Estimate), r * power, power),
          (x > -150.01 / log2_base) & (x < -125.99 / log2_base)};
}

inline Estimate exp_estimate(F32 x) { return exponential_estimate(x, 1.0); }

inline Pair exp_precise(F64 x) { return exp_precise(Pair(x)); }

template <ShortFloat V>
V exp(V x) {
  return quickly_rounded<exp_estimate, 38, exp, exp_precise>(x);
}

JAX_OPS_OP(100, exp, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
