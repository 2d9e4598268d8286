// Scaling by powers of two, which keeps a row's sums clear of overflow and underflow. An exponent
// is a whole number, held in a float.
#pragma once

#include "math/common/scaling.h"

namespace jax_ops::JAX_OPS_ISA {

// The least e for which |x| < 2^e. That of zero is below any other.
inline F64 exponent_above(F64 x) {
  const Mask64 is_tiny = abs(x) < 0x1p-1022;
  const U64 biased = to_bits(abs(x) * select(is_tiny, 0x1p64, 1.0)) >> 52;
  const F64 bias = select(is_tiny, 0x1p52 + 1022 + 64, 0x1p52 + 1022);
  return from_bits(biased | to_bits(F64(0x1p52))) - bias;
}

inline F64 times_power(F64 x, F64 exponent) {
  return scale(x, to_bits(clamp(exponent, -2044.0, 2044.0) + kRoundingShift));
}
inline Pair times_power(Pair x, F64 exponent) {
  return {times_power(x.hi, exponent), times_power(x.lo, exponent)};
}

// A factor that may lie outside float64, as a product of two.
struct WideFactor {
  F64 first, second;

  static WideFactor of(F64 value, F64 exponent) {
    const F64 half = floor(exponent * 0.5);
    return {times_power(value, half), times_power(1.0, exponent - half)};
  }

  F64 times(F64 x) const { return x * first * second; }
};

// Takes x to (x - center) 2^-exponent, which is exact if x - center is.
struct Rescaling {
  F64 exponent, multiplier, shift;
  F64 lift;  // What a normal multiplier cannot hold. Only float64 rows need it.

  static Rescaling of(F64 center, F64 exponent) {
    const F64 bounded = clamp(exponent, -1000.0, 1000.0), multiplier = times_power(1.0, -bounded);
    return {exponent, multiplier, 0.0 - center * multiplier, times_power(1.0, bounded - exponent)};
  }

  // x is an element of a row of V.
  template <class V>
  F64 apply(F64 x) const {
    const F64 scaled = fma(x, multiplier, shift);
    return kSame<V, F64> ? scaled * lift : scaled;
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
