// sqrt(x^2 + y^2), scaled so that neither square overflows nor the larger one vanishes.
#pragma once

#include "math/common/mantissa.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// The magnitudes of x and y, over a power of two near the larger. A NaN stays in one of them.
template <FloatVector V>
struct Legs {
  V larger, smaller, power, inverse_power;
};

template <FloatVector V>
Legs<V> scaled_legs(V x, V y) {
  constexpr double kLeast = FormatOf<V>::kLeastNormal;
  const V larger = max(abs(x), abs(y)), smaller = min(abs(y), abs(x));
  const auto power = to_bits(clamp(larger, kLeast, 1 / kLeast)) & to_bits(V(kInfinity));
  const V inverse_power = from_bits((to_bits(V(1.0)) << 1) - power);
  return {larger * inverse_power, smaller * inverse_power, from_bits(power), inverse_power};
}

inline F64 hypot(F64 x, F64 y) {
  const Legs<F64> legs = scaled_legs(x, y);
  const Pair major = exact_product(legs.larger, legs.larger);
  const F64 sum = fma(legs.smaller, legs.smaller, major.hi);
  const F64 sum_lo = fma(legs.smaller, legs.smaller, major.hi - sum) + major.lo;
  const F64 root = sqrt(sum);
  // The correction is under an ULP, so 1 / (2 root) within 1% will do. Negating the bits comes
  // within 7%, and a Newton step squares that.
  const F64 guess = from_bits(to_bits(F64(0x1.ep1021)) - to_bits(root));
  const F64 slope = guess * fma(root * guess, -2.0, 2.0);
  const F64 corrected = fma(fma(-root, root, sum) + sum_lo, slope, root);
  return select(isinf(x) | isinf(y), kInfinity, corrected * legs.power);
}

// The square of a tie of float32 is a float64, so these two roundings never carry the root across a
// tie. They can only land on one.
inline F64 short_hypot(F32 x, F32 y) {
  const F64 wide_x = to_f64(x), wide_y = to_f64(y);
  return sqrt(fma(wide_x, wide_x, wide_y * wide_y));
}

// On a tie, the larger square less that of the root is exact, so the residual has the right sign.
JAX_OPS_RARE F32 hypot_beside_tie(F32 x, F32 y) {
  const F64 root = short_hypot(x, y);
  const F64 larger = to_f64(max(abs(x), abs(y))), smaller = to_f64(min(abs(x), abs(y)));
  const F64 residual = fma(smaller, smaller, fma(-root, root, larger * larger));
  const Mask64 on_tie = (to_bits(root) & ((1ull << 29) - 1)) == 1ull << 28;
  return round_to<F32>(select(on_tie, to_odd(root, residual != 0.0, residual < 0.0), root));
}

// A subnormal result is the root of a small integer, which is never so near a tie.
inline F32 hypot(F32 x, F32 y) {
  const F64 wide = short_hypot(x, y);
  F32 root = round_to<F32>(wide);
  if (any(near_float32_tie<53>(unordered_low_words(wide)))) [[unlikely]] {
    root = hypot_beside_tie(x, y);
  }
  return select(isinf(x) | isinf(y), kInfinity, root);
}

// See Goal in binary_rounding.h. Narrow operands that come near a tie have an exact sum of squares,
// whose root is on the tie or well off it.
inline F32 hypot_for_narrow(F32 x, F32 y) {
  const F64 wide = short_hypot(x, y);
  const F32 root = round_to<F32>(wide);
  const F64 back = to_f64(root);
  return select(isinf(x) | isinf(y), kInfinity, to_odd(root, wide != back, wide < back));
}

// x / hypot(x, y), and 0 at the origin.
template <FloatVector V>
V hypot_derivative_x(V x, V y) {
  const Legs<V> legs = scaled_legs(x, y);
  const V root = sqrt(fma(legs.larger, legs.larger, legs.smaller * legs.smaller));
  const V slope = x * legs.inverse_power / max(FormatOf<V>::kLeastNormal, root);
  return select(isinf(x) & isfinite(y), copysign(1.0, x), slope);
}

JAX_OPS_OP(144, hypot, 2, kCostly);
JAX_OPS_OP(145, hypot_derivative_x, 2, kCostly);
JAX_OPS_OP(330, hypot_for_narrow, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
