// The error function. It is flat so soon that tables cover it, with no exponential.
#pragma once

#include "lanes/float_rows.h"
#include "math/common/erfc_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/erf.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 erf(F64 x) {
  return flip_sign(piecewise(kErfPieces, kErfPiecesOffset, min(kErfLimit, abs(x))).rounded(), x);
}

inline Pair erf_precise(F64 x) { return erf_precise(Pair(x)); }

// Taylor's series about the nearest node r, in pairs of float32, which is faster than any float64
// estimate: erf(r + d) = erf(r) + erf'(r) d (1 - r d + (2 r^2 - 1) d^2 / 3 + (3 r - 2 r^3) d^3 /
// 6), within 2^-35.
inline F32 erf(F32 x) {
  constexpr float kShift = 0x1p23 * kErfNodeStep;
  const F32 a = min(kErfShortLimit, abs(x));
  const F32 shifted = a + kShift;
  const F32 r = shifted - kShift, d = a - r, r2 = r * r;
  auto [value, value_lo, slope, slope_lo] = lookup(kErfNodes, to_bits(shifted)).column;
  const F32 cubic = fma(r2, 2.0 / 3, -1.0 / 3), quartic = r * fma(r2, -1.0 / 3, 0.5);
  const F32 bend = d * fma(d, fma(d, quartic, cubic), -r);
  const F32 hi = fma(slope, d, value);
  const F32 lo = fma(slope, d, value - hi) + fma(d, fma(slope, bend, slope_lo), value_lo);

  // The second term puts in doubt every x so small that lo underflows, but for zero.
  const F32 error = fma(hi, 0x1p-35, min(a, 0x1p-126));
  const F32 below = hi + (lo - error), above = hi + (lo + error);
  const F32 result = flip_sign(below, x);
  const Mask32 doubtful = below < above;
  if (any(doubtful)) [[unlikely]] {
    return select(doubtful, settle_doubt<erf, erf_precise>(x), result);
  }
  return result;
}

template <NarrowFloat V>
V erf(V x) {
  return settle_doubt<erf, erf_precise>(x);
}

// 2 / sqrt(pi) e^(-x^2).
inline F64 erf_derivative(F64 x) {
  const F64 a = min(kErfcLimit, abs(x));
  const Scaled gaussian = exp_scaled(exact_product(a, -a));
  const Pair mantissa = gaussian.mantissa;
  return scale(fma(mantissa.hi, kTwoOverSqrtPi, mantissa.lo * kTwoOverSqrtPi), gaussian.exponent);
}
inline F32 erf_derivative(F32 x) {
  const F64 a = to_f64(min(kErfcShortLimit, abs(x)));
  return round_to<F32>(kTwoOverSqrtPi * exp_estimate_in_range(a * -a));
}

JAX_OPS_OP(230, erf, 1, kCostly);
JAX_OPS_OP(231, erf_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
