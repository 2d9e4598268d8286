// x = k pi/2 + r, with |r| about pi/4 at most. The relative accuracy of r holds even for the
// float64 that comes nearest to a multiple of pi/2, which is 2^-61 away.
#pragma once

#include "math/common/scaling.h"
#include "math/constants/pi.h"

namespace jax_ops::JAX_OPS_ISA {

// Up to here k has 21 bits, so its product with the middle part of pi/2 is exact.
inline constexpr double kModerateAngle = 0x1p21;
// Up to here two parts of pi/2 are enough for a float32, whose r is never under 2^-30.
inline constexpr double kModerateShortAngle = 0x1p40;

struct ReducedAngle {
  Pair r;        // Where r is tiny, its lo may be far more than an ULP of its hi.
  U64 quadrant;  // k, of which only the low two bits count.

  F64 sign_if_odd() const { return from_bits(quadrant << 63); }
  Mask64 is_odd() const { return signbit(sign_if_odd()); }
};

// Payne and Hanek's method, for x >= 2. Write x = n 2^e, where n is an integer under 2^68 and e
// steps by 16. Whole turns then drop out of 2^e (2/pi), and a table holds the rest.
JAX_OPS_RARE ReducedAngle reduce_huge_angle(F64 x) {
  const Row<4> turns = lookup(kQuarterTurns, to_bits(x) >> 56);
  const F64 n = from_bits((to_bits(x) & ((1ull << 56) - 1)) + to_bits(F64(0x1p52)));
  const auto modulo_four = [](F64 a) { return fma(rint(a * 0.25), -4.0, a); };
  const Pair first = exact_product(n, turns[0]);
  const Pair second = exact_product(n, turns[1]);
  const Pair third = exact_product(n, turns[2]);
  // The inner sum is exact too: its terms are multiples of 2^-51, and at most 2.
  const Pair head = exact_sum(modulo_four(first.hi) + modulo_four(first.lo), second.hi);
  const RoundedInteger k = round_product(head.hi, 1.0);
  const Pair tail = Pair(third.hi, fma(n, turns[3], third.lo)) + second.lo;
  const Pair r = (exact_sum(head.hi - k.value, head.lo) + tail) * kHalfPi;
  return {{r.hi + (x - x), r.lo}, k.bits};  // An infinity gives NaN.
}

// For x >= 0. Cody and Waite's method, in which only the last step rounds.
inline ReducedAngle reduce_angle(F64 x) {
  const RoundedInteger k = round_product(x, 2 * kInversePi);
  const F64 first = fma(k.value, -kHalfPiParts[0], x);
  const F64 hi = fma(k.value, -kHalfPiParts[1], first);
  const F64 lo = fma(k.value, -kHalfPiParts[1], first - hi);
  const Pair r = {hi, fma(k.value, -kHalfPiParts[2], lo)};
  const Mask64 huge = x > kModerateAngle;
  if (any(huge)) [[unlikely]] {
    const ReducedAngle exact = reduce_huge_angle(x);
    return {select(huge, exact.r, r), select(huge, exact.quadrant, k.bits)};
  }
  return {r, k.bits};
}

// x - turns pi, for a float32 x up to kModerateShortAngle. It keeps the sign of zero.
inline F64 subtract_half_turns(F64 x, F64 turns) {
  return fma(turns, -kPi.lo, fma(turns, -kPi.hi, x));
}

// For a float32 x up to kModerateShortAngle, of either sign. The lo of r is zero.
inline ReducedAngle reduce_short_angle(F64 x) {
  const RoundedInteger k = round_product(x, 2 * kInversePi);
  return {Pair(fma(k.value, -kHalfPi.lo, fma(k.value, -kHalfPi.hi, x))), k.bits};
}

}  // namespace jax_ops::JAX_OPS_ISA
