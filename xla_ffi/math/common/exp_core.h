// e^x = 2^k e^r, with k = round(x / ln 2) and |r| <= ln(2) / 2, at three precisions.
#pragma once

#include "math/common/polynomial.h"
#include "math/common/scaling.h"
#include "math/constants/exp.h"

namespace jax_ops::JAX_OPS_ISA {

// 2^x for |x| <= 1020, within 2^-34.
inline F64 exp2_estimate_in_range(F64 x) {
  const F64 shifted = x + kRoundingShift;
  const F64 r = x - (shifted - kRoundingShift);
  return fma(horner(r, kExp2Estimate), r, 1.0) * power_of_two(to_bits(shifted));
}

// The value mantissa 2^exponent, which may lie outside the range of float64.
struct Scaled {
  Pair mantissa;
  U64 exponent;

  F64 rounded() const { return scale(mantissa.rounded(), exponent); }
};

// e^x for |x| <= 1400, within 2^-55. The mantissa is not normalised: its lo may reach 0.07.
inline Scaled exp_scaled(F64 x) {
  const RoundedInteger k = round_product(x, kLog2E.hi);
  const F64 r_hi = fma(k.value, -kLn2.hi, x);  // Exact.
  const F64 r = fma(k.value, -kLn2.lo, r_hi);
  const F64 r2 = r * r;
  const Pair linear = ordered_sum(1.0, r_hi);
  const F64 low = fma(k.value, -kLn2.lo, linear.lo);
  return {{linear.hi, fma(even_odd_horner(r, r2, kExpTail), r2, low)}, k.bits};
}

// e^x = power (1 + expm1_r).
struct ExpParts {
  Pair expm1_r;
  F64 power;  // 2^k
};

JAX_OPS_RARE ExpParts exp_parts(Pair x) {
  const RoundedInteger k = round_product(x.hi, kLog2E.hi);
  const Pair r = exact_sum(fma(k.value, -kLn2.hi, x.hi), x.lo) - exact_product(k.value, kLn2.lo);
  return {r + r * r * horner(r, kExpTailPrecise), power_of_two(k.bits)};
}

// e^x and e^x - 1 for |x| <= 600, within 2^-85.
inline Pair exp_precise(Pair x) {
  const ExpParts parts = exp_parts(x);
  return (parts.expm1_r + 1.0) * parts.power;
}
inline Pair expm1_precise(Pair x) {
  const ExpParts parts = exp_parts(x);
  return parts.expm1_r * parts.power + exact_sum(parts.power, -1.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
