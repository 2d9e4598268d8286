// sigmoid(x) = 1 / (1 + e^-x), and x times it.
#pragma once

#include "math/quick/exponentials.h"

namespace jax_ops::JAX_OPS_ISA {

// Within this, neither a sigmoid nor its low part underflows.
inline constexpr double kQuickSigmoidLimit = 60;
inline constexpr double kQuickSigmoidBits = 32;

// quotient (1 + residual).
struct QuickSigmoid {
  F32 quotient, residual;

  static QuickSigmoid of(Pair32 decay) {
    const F32 quotient = 1.0 / (decay.hi + decay.lo + 1.0);
    const Pair32 rest = Pair32::ordered_sum(1.0, -quotient);
    return {quotient, fma(-quotient, decay.lo, fma(-quotient, decay.hi, rest.hi)) + rest.lo};
  }

  Quick times(F32 x) const {
    const Pair32 y = Pair32::product(x, quotient);
    return round_relative({y.hi, fma(y.hi, residual, y.lo)}, kQuickSigmoidBits)
        .only_where(abs(y.hi) > kLeastQuickResult);
  }
};

inline auto quick_sigmoid() {
  return Stages([](F32 x) { return ReducedExp::of(-min(kQuickSigmoidLimit, x)); },
                [](ReducedExp x) { return ScaledPair32{x.mantissa(), x.k()}.value(); },
                [](Pair32 decay) { return QuickSigmoid::of(decay); });
}

inline auto sigmoid_quick(F32) {
  return quick_sigmoid().then([](QuickSigmoid y, F32 x) {
    return round_relative({y.quotient, y.quotient * y.residual}, kQuickSigmoidBits)
        .only_where(x > -kQuickSigmoidLimit);
  });
}

inline auto silu_quick(F32) {
  return quick_sigmoid().then(
      [](QuickSigmoid y, F32 x) { return y.times(x).only_where(x > -kQuickSigmoidLimit); });
}

}  // namespace jax_ops::JAX_OPS_ISA
