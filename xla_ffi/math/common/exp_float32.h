// Exponentials in float32 arithmetic, which has twice the lanes of float64 and no conversions.
#pragma once

#include "lanes/float32_table.h"
#include "math/common/polynomial.h"
#include "math/common/rounding.h"
#include "math/constants/exp.h"
#include "math/constants/exp_float32.h"

namespace jax_ops::JAX_OPS_ISA {

// A constant to twice the precision of a float32.
struct FloatPairConstant {
  float hi, lo;

  constexpr explicit FloatPairConstant(double value) : hi(float(value)), lo(float(value - hi)) {}
};

// Adding this rounds a float32 under 2^22 to an integer, which the low bits of the sum then hold.
inline constexpr float kFloat32RoundingShift = 0x1.8p23;

// Past this, 4 e^-x rounds to zero.
inline constexpr float kPlainExpLimit = 106;

// b^x = 2^k (1 + excess), good to about an ULP.
struct PlainExp {
  U32 k;  // Only the low bits count.
  F32 excess;

  // For results within 2^+-250. x_lo is a tiny F32 or absent.
  template <const PairConstant& kLnBase = kOne>
  static PlainExp of(F32 x, auto... x_lo) {
    constexpr FloatPairConstant kStep(kLn2.hi / kLnBase.hi);
    const F32 shifted = fma(x, kLnBase.hi / kLn2.hi, kFloat32RoundingShift);
    const F32 k = shifted - kFloat32RoundingShift;
    F32 r = fma(k, -kStep.hi, x);  // Exact.
    if constexpr (sizeof...(x_lo) > 0) {
      r = r + fma(k, -kStep.lo, x_lo...);
    } else if constexpr (kStep.lo != 0) {
      r = fma(k, -kStep.lo, r);
    }
    if constexpr (kLnBase.hi != 1) r = r * kLnBase.hi;
    return {to_bits(shifted), fma(horner(r, kPlainExpTail), r * r, r)};
  }

  // 2^64 b^x, which is normal for any b^x that is under 2^63 and does not round to zero.
  F32 lifted() const {
    const F32 power = from_bits((k + (127 + 64)) << 23);
    return fma(excess, power, power);
  }

  // factor b^x, for a factor near 1, with overflow and gradual underflow.
  F32 times(float factor) const {
    const U32 halved = (k + 2 * 127) << 22, first = halved & (~0u << 23);
    return fma(excess, factor, factor) * from_bits(first) * from_bits(halved + halved - first);
  }
};

// b^x = 2^(k / 8) e^(r + r_lo), with |r| <= ln(2) / 16, and r_lo making up for the table of powers.
struct EighthsOfExp {
  U32 k;  // Only the low bits count.
  F32 r, r_lo;

  template <const PairConstant& kLnBase>
  static EighthsOfExp of(F32 x) {
    constexpr FloatPairConstant kStep(kLn2.hi / 8 / kLnBase.hi), kFactor(kLnBase.hi);
    const F32 shifted = fma(x, 8 * kLnBase.hi / kLn2.hi, kFloat32RoundingShift);
    const F32 k = shifted - kFloat32RoundingShift;
    const F32 rest = fma(k, -kStep.hi, x);  // Exact.
    F32 r = rest, r_lo = lookup(kEighthPowersLow, to_bits(shifted));
    if constexpr (kStep.lo != 0) r_lo = fma(k, -kStep.lo * kLnBase.hi, r_lo);
    if constexpr (kFactor.hi != 1) {
      r = rest * kFactor.hi;
      r_lo = fma(rest, kFactor.lo, r_lo) + fma(rest, kFactor.hi, -r);
    }
    return {to_bits(shifted), r, r_lo};
  }

  // Of b^x / 2^floor(k / 8). The constants err low by half the width of the bracket.
  Bracket mantissa() const {
    const F32 power = lookup(kEighthPowers, k), sum = r + r_lo, square = sum * sum;
    const F32 hi = fma(power, r, power);
    const F32 tail = fma(horner(sum, kEighthExpTail), square, r_lo);
    const F32 lo = fma(power, tail, fma(power, r, power - hi));
    const F32 width = fma(square, 2 * kEighthExpSquareError, 2 * kEighthExpLeastError);
    return {hi + lo, hi + fma(power, width, lo)};
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
