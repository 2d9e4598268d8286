// The inverse error function. erfinv(x) / x is smooth in w = -log(1 - x^2), right up to |x| = 1.
// The estimate needs no logarithm: its pieces narrow with each binade of 1 - |x|.
#pragma once

#include "math/common/erfc_core.h"
#include "math/common/log_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/erfinv.h"

namespace jax_ops::JAX_OPS_ISA {

// w, for |x| < 1.
inline Pair log_of_gap(F64 x) {
  const LogSplit split = log_split(fma(-x, x, 1.0));
  return -normalized(log_reduced(split.k, split.mantissa - 1.0));
}

// What erfinv(x) / x and the derivative both are where gap = 1 - x^2 is not positive.
inline F64 erfinv_outside(F64 gap) { return select(gap == 0.0, F64(kInfinity), kNaN); }

inline auto erfinv_stages(F64) {
  return Stages([](F64 x) { return log_of_gap(x); },
                [](Pair w) { return piecewise(kErfinvPieces, kErfinvPiecesOffset, w.hi, w.lo); },
                [](Pair ratio, F64 x) {
                  const F64 gap = fma(-x, x, 1.0), a = abs(x);
                  return flip_sign(
                      select(gap > 0.0, fma(a, ratio.hi, a * ratio.lo), erfinv_outside(gap)), x);
                });
}
inline F64 erfinv(F64 x) { return erfinv_stages(x)(x); }

inline F64 erfinv_estimate(F64 x) {
  const F64 y = (1 - 0x1p-53) - abs(x);  // 1 itself would start another binade.
  const F64 estimate = x * horner(y, lookup(kErfinvEstimate, to_bits(y) >> kPieceShift));
  const Mask64 beyond = y < kErfinvEstimateLimit;
  if (any(beyond)) [[unlikely]] {
    return select(beyond, out_of_line<erfinv>(x), estimate);
  }
  return estimate;
}

// One step of Newton's method from the float64 result.
inline Pair erfinv_precise(F64 x) {
  const F64 a = abs(x), z = out_of_line<erfinv>(a);
  const Pair excess = select(z < kErfSeriesLimit, erf_series_precise(Pair(z)) - a,
                             exact_sum(1.0, -a) - erfc_tail_precise(Pair(z)));
  return flip_sign(ordered_sum(z, -excess.hi * exp_estimate_in_range(z * z) / kTwoOverSqrtPi), x);
}

template <ShortFloat V>
auto erfinv_stages(V) {
  const auto estimate = widened().then([](F64 x) { return erfinv_estimate(x); });
  return correctly_rounded<V, 38, erfinv, erfinv_precise, Underflow::kYes>(estimate);
}

// sqrt(pi) / 2 e^(z^2) with z = erfinv(x), which would magnify the error of a float64 z.
inline auto erfinv_derivative_stages(F64) {
  return Stages(
      [](F64 x) { return log_of_gap(x); },
      [](Pair w) {
        return piecewise(kErfinvSlopePieces, kErfinvSlopePiecesOffset, w.hi, w.lo).rounded();
      },
      [](F64 scaled, F64 x) {
        const F64 gap = fma(-x, x, 1.0);
        return select(gap > 0.0, scaled / gap, erfinv_outside(gap));
      });
}
inline auto erfinv_derivative_stages(F32) {
  return widened().then([](F64 x) { return min(kErfcShortLimit, abs(erfinv_estimate(x))); },
                        [](F64 z) { return exp_estimate_in_range(z * z) * (1 / kTwoOverSqrtPi); },
                        Narrowing());
}

JAX_OPS_OP(234, erfinv, 1, kCostly);
JAX_OPS_OP(235, erfinv_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
