// atan x is the angle of the point (1, x).
#pragma once

#include "lanes/float32_table.h"
#include "math/common/rounding.h"
#include "math/trigonometric/atan2.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, atan x rounds to pi/2.
inline constexpr double kAtanLimit = 0x1p60;
// The float32 kernel's errors, as multiples of t^3 and of min(|x|, 1). Trying every input shows
// that they suffice.
inline constexpr double kAtanTailError = 0x1.8p-24;
inline constexpr double kAtanPairError = 0x1p-45;

inline Octant<F64> fold_slope(F64 x) {
  const F64 size = abs(x);
  return {min(1.0, size), clamp(size, 1.0, kAtanLimit), select(size > 1.0, -1.0, 0.0)};
}

inline F64 atan(F64 x) { return copysign(octant_angle(fold_slope(x)), x); }

inline Pair atan_precise(F64 x) { return atan2_precise(Pair(x), Pair(F64(1.0))); }

template <NarrowFloat V>
auto atan_stages(V) {
  const auto estimate = widened().then([](F64 x) { return octant_angle_estimate(fold_slope(x)); });
  return correctly_rounded<V, 36, atan, atan_precise>(estimate, WithSignOfX());
}

// The steps of octant_angle in pairs of float32, which take half the instructions of an estimate in
// float64. A table of pivots, one for each binade, makes the polynomial's part so small that its
// rounding errors seldom leave doubt.
inline auto atan_stages(F32) {
  struct Turned {
    F32 top, bottom, bottom_lo;
    U32 band;
  };
  struct Slope {
    F32 t, remainder, inverse;
    U32 band;
  };
  return Stages(
      [](F32 x) {
        const F32 size = abs(x), a = min(1, size), b = clamp(size, 1, kAtanLimit);
        const U32 band = to_bits(clamp(size, 0x1p-4, 0x1p3)) >> 23;
        const F32 pivot = lookup(kAtanPivots, band), bottom = fma(pivot, a, b);
        return Turned{fma(-pivot, b, a), bottom, fma(pivot, a, b - bottom), band};
      },
      [](Turned x) {
        const F32 inverse = 1 / x.bottom, t = x.top * inverse;
        return Slope{t, fma(-t, x.bottom_lo, fma(-t, x.bottom, x.top)), inverse, x.band};
      },
      [](Slope slope, F32 x) {
        auto [t, remainder, inverse, band] = slope;
        const F32 z = t * t, cube = t * z;
        const F32 base = lookup(kAtanPivotAngles, band), hi = base + t;
        const F32 small =
            fma(remainder, fma(-z, inverse, inverse), lookup(kAtanPivotAnglesLow, band));
        const F32 lo = small + (t - (hi - base)), tail = horner(z, kAtanShortTail);
        const F32 error = fma(abs(cube), kAtanTailError, min(1, abs(x)) * kAtanPairError);
        return Bracket{hi + fma(cube, tail, lo - error), hi + fma(cube, tail, lo + error)};
      },
      [](Bracket y, F32 x) {
        return settled<atan, atan_precise, F32>({copysign(y.below, x), y.below < y.above}, x);
      });
}

// 1 / (1 + x^2), scaled so that the square overflows only where the result is zero.
template <FloatVector V>
V atan_derivative(V x) {
  const V scaled = x * 0x1p-32;
  return 0x1p-64 / fma(scaled, scaled, V(0x1p-64));
}

template <FloatVector V>
V atan_of_subnormal(V x) {
  return x;
}

JAX_OPS_OP(165, atan, 1, kCostly);
JAX_OPS_OP(175, atan_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
