// Pairs of float32, good to about 2^-45, and the rounding of an estimate that is made of them.
//
// A GPU may run float64 at 1/64 of its float32 rate. So a header of this folder that is named for
// an op defines `<op>_in_float32`, which a GPU tries first. Only the lanes that it leaves in doubt
// go to the op itself. Both round correctly, so no bit depends on which one answers.
// tests/cuda/estimates.cc checks that on every input, and with it each error bound here.
#pragma once

#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

struct Pair32 {
  F32 hi, lo;

  Pair32() = default;
  Pair32(F32 high, F32 low) : hi(high), lo(low) {}
  Pair32(PairConstant x) : hi(float(x.hi)), lo(float(x.hi - float(x.hi) + x.lo)) {}
  explicit Pair32(F32 exact) : hi(exact), lo(0.0) {}

  // a + b exactly, given that a is zero or its exponent is no less than b's.
  static Pair32 ordered_sum(F32 a, F32 b) {
    const F32 sum = a + b;
    return {sum, b - (sum - a)};
  }
  static Pair32 sum(F32 a, F32 b) {
    const F32 sum = a + b, b_part = sum - a;
    return {sum, (a - (sum - b_part)) + (b - b_part)};
  }
  static Pair32 product(F32 a, F32 b) {
    const F32 product = a * b;
    return {product, fma(a, b, -product)};
  }

  // The operators leave this to the caller, since most results do not need it.
  Pair32 normalized() const { return ordered_sum(hi, lo); }

  Pair32 operator-() const { return {-hi, -lo}; }
  Pair32 operator+(F32 b) const {
    const Pair32 high = sum(hi, b);
    return {high.hi, high.lo + lo};
  }
  Pair32 operator+(Pair32 b) const { return Pair32(hi, lo + b.lo) + b.hi; }
  Pair32 operator*(F32 b) const {
    const Pair32 high = product(hi, b);
    return {high.hi, fma(lo, b, high.lo)};
  }
  Pair32 operator*(Pair32 b) const {
    const Pair32 most = *this * b.hi;
    return {most.hi, fma(hi, b.lo, most.lo)};
  }
  Pair32 operator/(Pair32 b) const {
    const F32 inverse = 1.0 / b.hi, quotient = hi * inverse;
    return {quotient, fma(-quotient, b.lo, fma(-quotient, b.hi, hi) + lo) * inverse};
  }
};

inline Pair32 select(Mask32 mask, Pair32 yes, Pair32 no) {
  return {select(mask, yes.hi, no.hi), select(mask, yes.lo, no.lo)};
}

// Rounds y = f(x), given a bound on its error. NaN is in doubt, and so is anything so small that a
// low part may have underflowed.
inline Rounding<F32> round_within(Pair32 y, F32 error, F32 x) {
  const F32 below = y.hi + (y.lo - error), above = y.hi + (y.lo + error);
  const auto is_tiny = [](F32 number) { return (abs(number) < 0x1p-100) & (number != 0.0); };
  return {copysign(below, y.hi), (below != above) | is_tiny(y.hi) | is_tiny(x)};
}

// The same for a relative error of 2^-kGoodBits.
template <int kGoodBits>
Rounding<F32> round_within(Pair32 y, F32 x) {
  return round_within(y, abs(y.hi) * (1.0 / double(1ull << kGoodBits)), x);
}

// A tail that is known to round to zero stays on the quick path: masked logits are full of those.
inline Rounding<F32> or_zero(Rounding<F32> y, Mask32 vanishes) {
  return {select(vanishes, from_bits(sign_bit(y.value)), y.value), y.doubtful & ~vanishes};
}

}  // namespace jax_ops::JAX_OPS_ISA
