// b^x = 2^k e^r, where k is a multiple of 1/32, and a table has 2^(k - floor(k)).
#pragma once

#include "math/common/exp_float32.h"
#include "math/constants/log.h"
#include "math/quick/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// Adding this rounds to a multiple of 1/32, whose numerator the low bits of the sum then hold.
inline constexpr float kThirtySecondsShift = 0x1.8p18;

struct ReducedExp {
  F32 shifted_k, r, r_lo;

  // For a result within 2^+-150, and a tiny x_lo or none.
  template <const PairConstant& kLnBase = kOne>
  static ReducedExp of(F32 x, auto... x_lo) {
    constexpr FloatPairConstant kStep(kLn2.hi / kLnBase.hi), kFactor(kLnBase.hi);
    const F32 shifted = fma(x, kLnBase.hi / kLn2.hi, kThirtySecondsShift);
    const F32 k = shifted - kThirtySecondsShift;
    const F32 r = fma(k, -kStep.hi, x);  // Exact.
    F32 r_lo = (lookup(kQuickPowersLow, to_bits(shifted)) + ... + x_lo);
    if constexpr (kStep.lo != 0) r_lo = fma(k, -kStep.lo * kLnBase.hi, r_lo);
    if constexpr (kFactor.hi == 1) return {shifted, r, r_lo};
    const Pair32 product = Pair32::product(r, kFactor.hi);
    // The low part of ln 2 is too small to matter.
    if constexpr (kStep.lo != 0) r_lo = fma(r, kFactor.lo, r_lo);
    return {shifted, product.hi, r_lo + product.lo};
  }

  F32 k() const { return shifted_k - kThirtySecondsShift; }

  // b^x / 2^floor(k). The lo may reach 2^-14 of the hi.
  Pair32 mantissa() const {
    const F32 power = lookup(kQuickPowers, to_bits(shifted_k)), hi = fma(power, r, power);
    const F32 tail = fma(fma(horner(r, kQuickExpTail), r, r_lo), r, r_lo);
    return {hi, fma(power, tail, fma(power, r, power - hi))};
  }
};

// mantissa 2^floor(k).
struct ScaledPair32 {
  Pair32 mantissa;
  F32 k;

  Pair32 value() const {
    return {times_power_of_two(mantissa.hi, k), times_power_of_two(mantissa.lo, k)};
  }
};

// Results that round to zero are sure too: masked logits are full of them. kError bounds the
// mantissa's error, in units of 2^-33.
template <const PairConstant& kLnBase, int kError>
auto quick_exponential() {
  return Stages([](F32 x) { return ReducedExp::of<kLnBase>(x); },
                [](ReducedExp x) { return ScaledPair32{x.mantissa(), x.k()}; },
                [](ScaledPair32 y, F32 x) {
                  constexpr double kBinade = kLn2.hi / kLnBase.hi;
                  const Mask32 is_normal = abs(x) < 125.9 * kBinade;
                  auto [mantissa, sure] = round_ends(y.mantissa, kError * 0x1p-33);
                  return Quick{times_power_of_two(mantissa, y.k, is_normal),
                               (sure & is_normal) | (x < -150.01 * kBinade)};
                });
}

inline auto exp_quick(F32) { return quick_exponential<kOne, 2>(); }
inline auto exp2_quick(F32) { return quick_exponential<kLn2, 3>(); }
inline auto exp10_quick(F32) { return quick_exponential<kLn10, 6>(); }

}  // namespace jax_ops::JAX_OPS_ISA
