// The inverse of ndtr: sqrt(2) erfinv(x) with x = 2p - 1. That x rounds away a small p, so the gap
// 1 - x^2 = 4p(1 - p) comes from p itself. The tables of erfinv serve until the gap is 2^-52.
#pragma once

#include "math/common/mantissa.h"
#include "math/normal/log_ndtr.h"
#include "math/special/erfinv.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 quantile_gap(F64 p) { return fma(-4.0 * p, p, 4.0 * p); }

// w = -ln(gap), for 0 < p < 1.
inline Pair log_of_quantile_gap(F64 p) {
  auto [k, mantissa] = centre(abs(quantile_gap(p)));
  return -normalized(log_reduced(k, mantissa - 1.0));
}

// erfinv(x) / x, for w >= kQuantileTailStart.
JAX_OPS_RARE Pair quantile_tail_ratio(Pair w) {
  return piecewise(kQuantileTailPieces, kQuantileTailPiecesOffset, w.hi - kQuantileTailStart, w.lo);
}

inline auto ndtri_stages(F64) {
  return Stages([](F64 p) { return log_of_quantile_gap(p); },
                [](Pair w) {
                  const Pair ratio = piecewise(kErfinvPieces, kErfinvPiecesOffset, w.hi, w.lo);
                  const Mask64 in_tail = w.hi > kQuantileTailStart;
                  return any(in_tail) ? select(in_tail, quantile_tail_ratio(w), ratio) : ratio;
                },
                [](Pair ratio, F64 p) {
                  const Pair factor = ordered_sum(-1.0, p + p) * 2.0 * kGeluScale;
                  const F64 z =
                      fma(factor.hi, ratio.hi, fma(factor.hi, ratio.lo, factor.lo * ratio.hi));
                  const F64 gap = quantile_gap(p);
                  return select(gap > 0.0, z, flip_sign(erfinv_outside(gap), p - 0.5));
                });
}
inline F64 ndtri(F64 p) { return ndtri_stages(p)(p); }

// The lanes that the table of estimates does not cover.
struct BeyondQuantileEstimate {
  Mask32 operator()(F32 p) const { return ~(min(1.0 - p, p) >= 0.5 * kErfinvEstimateLimit); }
};

inline F64 ndtri_estimate(F64 p) {
  const F64 y = min(1 - 0x1p-53, 2.0 * min(1.0 - p, p));  // 1 itself would start another binade.
  const F64 ratio = horner(y, lookup(kErfinvEstimate, to_bits(y) >> kPieceShift));
  return (p - 0.5) * (4 * kGeluScale.hi) * ratio;
}

// One step of Newton's method from the float64 result.
inline Pair ndtri_precise(F64 p) {
  const F64 tail = min(1.0 - p, p), a = abs(out_of_line<ndtri>(p));
  const Pair z = Pair(kGeluScale) * a;
  const Pair twice_excess =
      select(z.hi < kErfSeriesLimit, -erf_series_precise(z) + fma(tail, -2.0, 1.0),
             erfc_tail_precise(z) - 2.0 * tail);
  const F64 step = twice_excess.hi * exp_estimate_in_range(0.5 * a * a) / kGeluSlopeScale.hi;
  return flip_sign(ordered_sum(a, step), p - 0.5);
}

template <ShortFloat V>
auto ndtri_stages(V) {
  return correctly_rounded<V, 38, ndtri, ndtri_precise>(
      widened().then([](F64 p) { return ndtri_estimate(p); }), AsEstimated(),
      BeyondQuantileEstimate());
}

// ndtr(z) / density(z) at z = ndtri(p), which hardly feels the error of z.
JAX_OPS_RARE F64 quantile_tail_slope(F64 p) {
  return scaled_normal_tail(abs(out_of_line<ndtri>(p))).hi / kGeluSlopeScale.hi / p;
}

// 1 / density(z), which would magnify the error of a float64 z.
inline F64 ndtri_derivative(F64 p) {
  const Pair w = log_of_quantile_gap(p);
  const F64 gap = quantile_gap(p);
  const F64 scaled = piecewise(kErfinvSlopePieces, kErfinvSlopePiecesOffset, w.hi, w.lo).rounded();
  F64 slope = scaled * (4 * kGeluScale.hi) / gap;
  const Mask64 in_tail = (w.hi > kQuantileTailStart) & (gap > 0.0);
  if (any(in_tail)) [[unlikely]] {
    slope = select(in_tail, quantile_tail_slope(p), slope);
  }
  return select(gap > 0.0, slope, erfinv_outside(gap));
}

inline auto ndtri_derivative_stages(F32) {
  return widened().then(
      [](F64 p, F32 short_p) {
        const Mask32 beyond = BeyondQuantileEstimate()(short_p);
        const F64 z = ndtri_estimate(p);
        return any(beyond) ? select(beyond, out_of_line<ndtri>(p), z) : z;
      },
      [](F64 z) {
        return exp_estimate_in_range(min(700.0, 0.5 * z * z)) * (2 / kGeluSlopeScale.hi);
      },
      Narrowing());
}

JAX_OPS_OP(316, ndtri, 1, kCostly);
JAX_OPS_OP(317, ndtri_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
