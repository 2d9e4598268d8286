// The angle of the point (x, y). Symmetry folds it into the first octant, where it is atan(a / b)
// with 0 <= a <= b.
#pragma once

#include "math/common/binary_rounding.h"
#include "math/common/op.h"
#include "math/common/trig_core.h"
#include "math/constants/atan2.h"
#include "math/constants/inverse_trig.h"

namespace jax_ops::JAX_OPS_ISA {

// The angle's magnitude is |quarter_turns pi/2 + atan(a / b)|.
template <FloatVector V>
struct Octant {
  V a, b, quarter_turns;
};

template <FloatVector V>
Octant<V> fold_to_octant(V y, V x) {
  const V flat = select(signbit(x), V(-2), V(0)), steep = flip_sign(V(-1), x);
  // Opposite orders in min and max keep a NaN in either operand.
  return {min(abs(x), abs(y)), max(abs(y), abs(x)), select(abs(y) > abs(x), steep, flat)};
}

// Gives 0/0 and inf/inf the values that IEEE 754 asks of atan2.
template <FloatVector V>
Octant<V> settle_ties(Octant<V> octant) {
  auto [a, b, quarter_turns] = octant;
  return {select(a == b, select(b > 0, V(1), V(0)), a), select(a == b, V(1), b), quarter_turns};
}

// The angle, up to its sign. b must be in [2^-900, 2^1020], and a not under that unless b >= 1.
// From 1/4 up, atan(a / b) = atan(1/2) + atan((a - b/2) / (b + a/2)), whose numerator is exact.
inline F64 octant_angle(Octant<F64> octant) {
  auto [a, b, quarter_turns] = octant;
  const Mask64 upper = a * 4.0 >= b;
  const F64 pivot = select(upper, 0.5, 0.0);
  const F64 top = fma(-pivot, b, a), bottom = fma(pivot, a, b);
  const F64 inverse = 1.0 / bottom;
  const F64 t = top * inverse, z = t * t;
  const F64 remainder = fma(-t, fma(pivot, a, b - bottom), fma(-t, bottom, top));
  const Pair head =
      ordered_sum(fma(quarter_turns, kHalfPi.hi, select(upper, kAtanHalfParts[0], 0.0)), t);
  const F64 base_lo = fma(quarter_turns, kHalfPi.lo, select(upper, kAtanHalfParts[1], 0.0));
  const F64 small = fma(remainder, inverse, base_lo) + head.lo;
  return head.hi + fma(t * z, even_odd_horner(z, z * z, kAtanTail), small);
}

// The same within 2^-36, from t = a / b, which must not be 0/0 or inf/inf.
inline F64 octant_angle_estimate(F64 t, F64 quarter_turns) {
  return fma(t, estrin(t * t, kAtanEstimate), quarter_turns * kHalfPi.hi);
}
inline F64 octant_angle_estimate(Octant<F64> octant) {
  return octant_angle_estimate(octant.a / octant.b, octant.quarter_turns);
}

// The same angle, with operands that suit octant_angle.
inline Octant<F64> rescale(Octant<F64> octant) {
  auto [a, b, quarter_turns] = settle_ties(octant);
  const F64 factor = select(b > 0x1p800, 0x1p-4, 0x1p200);
  return {a * select(isinf(b), 0.0, factor), select(isinf(b), 1.0, b * factor), quarter_turns};
}

inline F64 atan2(F64 y, F64 x) {
  Octant<F64> octant = fold_to_octant(y, x);
  const Mask64 extreme = (octant.a < 0x1p-900) | (octant.b > 0x1p1020);
  if (any(extreme)) [[unlikely]] {
    const Octant<F64> scaled = rescale(octant);
    octant.a = select(extreme, scaled.a, octant.a);
    octant.b = select(extreme, scaled.b, octant.b);
  }
  return copysign(octant_angle(octant), y);
}

// Within 2^-36, where the result is not subnormal.
inline F64 atan2_estimate(F64 y, F64 x) {
  return copysign(octant_angle_estimate(settle_ties(fold_to_octant(y, x))), y);
}

// The angle's size within 2^-100, for a and b that are float32 values. A tiny ratio may be a tie,
// which only its cube breaks, so an exact quotient must come out exact.
JAX_OPS_RARE Pair octant_angle_precise(Octant<F64> octant) {
  auto [a, b, quarter_turns] = octant;
  const Mask64 upper = a * 4.0 >= b;
  const F64 pivot = select(upper, 0.5, 0.0);
  const F64 top = fma(-pivot, b, a), bottom = fma(pivot, a, b), quotient = top / bottom;
  const Pair t(quotient, fma(-quotient, bottom, top) / bottom), z = t * t;
  const Pair base = Pair(kHalfPi) * quarter_turns + Pair(kAtanOfHalf) * (pivot + pivot);
  const Pair angle = base + (t + t * z * horner(z, kAtanTailPrecise));
  return flip_sign(angle, angle.hi);
}

JAX_OPS_RARE F64 refined_atan2(F32 y, F32 x, Mask64 wanted) {
  const Octant<F64> octant = rescale(fold_to_octant(to_f64(y), to_f64(x)));
  return sharpened(abs(octant_angle(octant)), wanted, [&] { return octant_angle_precise(octant); });
}

template <Goal kGoal>
auto short_atan2() {
  struct Slope {
    F64 t;
    F32 quarter_turns;
  };
  return Stages([](F32 y, F32 x) { return settle_ties(fold_to_octant(y, x)); },
                [](Octant<F32> x) { return Slope{to_f64(x.a) / to_f64(x.b), x.quarter_turns}; },
                [](Slope x) { return octant_angle_estimate(x.t, to_f64(x.quarter_turns)); },
                [](F64 angle, F32 y, F32 x) {
                  const auto refined = [&](Mask64 wanted) { return refined_atan2(y, x, wanted); };
                  return copysign(
                      rounded_for<kGoal, 36>(abs(angle), refined, [] { return Mask32{}; }), y);
                });
}

inline auto atan2_stages(F32, F32) { return short_atan2<Goal::kFloat32>(); }
inline auto atan2_for_narrow_stages(F32, F32) { return short_atan2<Goal::kNarrow>(); }

inline F32 atan2(F32 y, F32 x) { return atan2_stages(y, x)(y, x); }

// One step of Newton's method from the float64 angle, for finite operands in float32's range.
JAX_OPS_RARE Pair atan2_precise(Pair y, Pair x) {
  const F64 angle = atan2(y.hi, x.hi);
  auto [sine, cosine] = sincos_precise(angle);
  return {angle, (y * cosine - x * sine).hi / fma(x.hi, cosine.hi, y.hi * sine.hi)};
}

// x / (x^2 + y^2), which tends to 0 at an infinity.
inline F64 atan2_derivative_x(F64 y, F64 x) {
  const F64 size = max(abs(x), abs(y));
  const F64 factor = select(size > 0x1p500, 0x1p-600, select(size < 0x1p-500, 0x1p600, 1.0));
  const F64 u = x * factor, v = y * factor;
  return clamp(u, -0x1p600, 0x1p600) / fma(u, u, v * v) * factor;
}
inline F32 atan2_derivative_x(F32 y, F32 x) {
  const F64 u = to_f64(x), v = to_f64(y);
  return round_to<F32>(clamp(u, -0x1p600, 0x1p600) / fma(u, u, v * v));
}

template <FloatVector V>
V atan2_derivative_y(V y, V x) {
  return -atan2_derivative_x(x, y);
}

JAX_OPS_OP(166, atan2, 2, kCostly);
JAX_OPS_OP(176, atan2_derivative_x, 2, kCostly);
JAX_OPS_OP(177, atan2_derivative_y, 2, kCostly);
JAX_OPS_OP(331, atan2_for_narrow, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
