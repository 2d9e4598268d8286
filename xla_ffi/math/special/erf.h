// The error function. It is flat so soon that tables cover it, with no exponential.
#pragma once

#include "lanes/float_rows.h"
#include "math/common/erfc_core.h"
#include "math/common/exp_float32.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/erf.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 erf(F64 x) {
  return flip_sign(piecewise(kErfPieces, kErfPiecesOffset, min(kErfLimit, abs(x))).rounded(), x);
}

inline Pair erf_precise(F64 x) { return erf_precise(Pair(x)); }

// Adding this rounds to a node, and leaves its number in the low bits.
inline constexpr float kErfNodeShift = 0x1p23 * kErfNodeStep;

// Taylor's series about the nearest node r, in pairs of float32, which is faster than any float64
// estimate. Within 2^-35,
//   erf(r + d) = erf(r) + erf'(r) d (1 - r d + (2 r^2 - 1) d^2 / 3 + (3 r - 2 r^3) d^3 / 6).
inline auto erf_stages(F32) {
  struct Sum {
    F32 hi, lo;
  };
  return Stages(
      [](F32 x) { return to_bits(min(kErfShortLimit, abs(x)) + kErfNodeShift); },
      [](U32 node, F32 x) {
        auto [value, value_lo, slope, slope_lo] = lookup(kErfNodes, node).column;
        const F32 a = min(kErfShortLimit, abs(x));
        const F32 r = from_bits(node) - kErfNodeShift, d = a - r, r2 = r * r;
        const F32 cubic = fma(r2, 2.0 / 3, -1.0 / 3), quartic = r * fma(r2, -1.0 / 3, 0.5);
        const F32 bend = d * fma(d, fma(d, quartic, cubic), -r);
        const F32 hi = fma(slope, d, value);
        return Sum{hi, fma(slope, d, value - hi) + fma(d, fma(slope, bend, slope_lo), value_lo)};
      },
      [](Sum y, F32 x) {
        // The second term puts in doubt every x so small that lo underflows, but for zero.
        const F32 error = fma(y.hi, 0x1p-35, min(abs(x), 0x1p-126));
        const F32 below = y.hi + (y.lo - error), above = y.hi + (y.lo + error);
        return settled<erf, erf_precise, F32>({flip_sign(below, x), below < above}, x);
      });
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
  return SmallPower(gaussian.exponent)
      .times(fma(mantissa.hi, kTwoOverSqrtPi, mantissa.lo * kTwoOverSqrtPi));
}
inline F32 erf_derivative(F32 x) {
  const F32 a = min(kErfcShortLimit, abs(x)), exponent = a * -a;
  return PlainExp::of(exponent, fma(a, -a, -exponent)).times(kTwoOverSqrtPi);
}

template <FloatVector V>
V erf_of_subnormal(V x) {
  return round_to<V>(to_f64(x) * kTwoOverSqrtPi);
}

JAX_OPS_OP(230, erf, 1, kCostly);
JAX_OPS_OP(231, erf_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
