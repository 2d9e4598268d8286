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
  return estrin(r, kExp2Estimate) * power_of_two(to_bits(shifted));
}

// e^x for |x| <= 700, within 2^-34.
inline F64 exp_estimate_in_range(F64 x) { return exp2_estimate_in_range(x * kLog2E.hi); }

// e^x = power e^r.
struct ShortExp {
  F64 r, power;

  // For |x| <= 700.
  static ShortExp of(F64 x) {
    const RoundedInteger k = round_product(x, kLog2E.hi);
    return {fma(k.value, -kLn2.hi, x), power_of_two(k.bits)};
  }

  // e^x - 1 within a relative 2^-36. A zero keeps its sign.
  F64 expm1() const { return fma(estrin(r, kExpm1Estimate), r * power, -(1.0 - power)); }
};

// The value mantissa 2^exponent, maybe outside float64. `rounded` needs |exponent| <= 2044.
struct Scaled {
  Pair mantissa;
  U64 exponent;

  F64 rounded() const { return scale(mantissa.rounded(), exponent); }
};

// e^x for |x| <= 1500, within about 2^-55. The mantissa is not normalised: its lo may reach 0.07.
inline Scaled exp_scaled(F64 x) {
  const RoundedInteger k = round_product(x, kLog2E.hi);
  const F64 r_hi = fma(k.value, -kLn2.hi, x);  // Exact.
  const F64 r = fma(k.value, -kLn2.lo, r_hi);
  const F64 r2 = r * r;
  const Pair linear = ordered_sum(1.0, r_hi);
  const F64 low = fma(k.value, -kLn2.lo, linear.lo);
  return {{linear.hi, fma(even_odd_horner(r, r2, kExpTail), r2, low)}, k.bits};
}

// The same, for |x.lo| <= 2^-20.
inline Scaled exp_scaled(Pair x) {
  const RoundedInteger k = round_product(x.hi, kLog2E.hi);
  const F64 r_hi = fma(k.value, -kLn2.hi, x.hi);  // Exact.
  const F64 r_lo = fma(k.value, -kLn2.lo, x.lo);
  const F64 r = r_hi + r_lo;
  const F64 r2 = r * r;
  const Pair linear = ordered_sum(1.0, r_hi);
  return {{linear.hi, fma(even_odd_horner(r, r2, kExpTail), r2, linear.lo + r_lo)}, k.bits};
}

// e^x - 1 for |x| <= 700, normalised, within a relative 2^-56.5. A zero becomes +0.
inline Pair expm1_pair(F64 x) {
  const RoundedInteger k = round_product(x, kLog2E.hi);
  const F64 r_hi = fma(k.value, -kLn2.hi, x);  // Exact.
  const F64 r = fma(k.value, -kLn2.lo, r_hi);
  const F64 r_lo = fma(k.value, -kLn2.lo, r_hi - r);
  const F64 half_r = 0.5 * r, r2 = r * r;
  const F64 quadratic = fma(half_r, r, r);
  const F64 small = fma(half_r, r, r - quadratic) + fma(r_lo, quadratic, r_lo);
  const F64 tail = fma(even_odd_horner(r, r2, kExpm1Tail), r2 * r, small);
  const F64 power = power_of_two(k.bits);
  const Pair offset = exact_sum(power, -1.0);
  const F64 hi = fma(power, quadratic, offset.hi);
  return ordered_sum(hi, fma(power, tail, fma(power, quadratic, offset.hi - hi) + offset.lo));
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
