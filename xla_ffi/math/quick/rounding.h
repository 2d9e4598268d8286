// Quick estimates of float32 functions, for AVX-512, whose registers hold tables of 32 entries.
//
// `<op>_quick` gives the Stages of one. It works in pairs of float32, is good to about 2^-31, and
// may leave out any part of the domain. The op itself answers in the lanes that it is not sure of
// (cpu/elementwise/quick_loop.h). Both round correctly, so no bit depends on which one answers.
// tests/native/test_quick_estimates.py checks that on every input, and with it each bound here.
#pragma once

#include "lanes/avx512_float32.h"
#include "math/constants/quick.h"
#include "math/estimates/pair32.h"

namespace jax_ops::JAX_OPS_ISA {

struct Quick {
  F32 value;
  Mask32 sure;

  Quick only_where(Mask32 valid) const { return {value, sure & valid}; }
  Quick with_sign_of(F32 x) const { return {copysign(value, x), sure}; }
};

// Rounds both ends of y +- error. NaN is never sure.
inline Quick round_ends(Pair32 y, F32 error) {
  const F32 one_end = y.hi + (y.lo - error);
  return {one_end, one_end == y.hi + (y.lo + error)};
}

// x 2^(-quarters / 4), give or take 6%, for a positive x or one over 2^-90 in size. Only the low 11
// bits of `quarters` count. It is no product, since the multipliers are the busiest units.
inline F32 scaled_down(F32 x, U32 quarters) {
  return from_bits(saturating_difference(to_bits(x), quarters << 21));
}

// The same for a relative error of about 2^-good_bits.
inline Quick round_relative(Pair32 y, double good_bits) {
  return round_ends(y, scaled_down(y.hi, int(4 * good_bits)));
}

// Below this, the low part of a result may underflow.
inline constexpr double kLeastQuickResult = 0x1p-90;

// Whether 0 <= x < limit, in one comparison. It is false for -0.
inline Mask32 is_from_zero_to(F32 x, double limit) { return to_bits(x) < to_bits(F32(limit)); }

}  // namespace jax_ops::JAX_OPS_ISA
