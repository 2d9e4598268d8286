// e^x.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/exp_float32.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, e^x rounds to zero or infinity. Clamping keeps infinities on the fast path.
inline constexpr double kExpShortLimit = 200;
inline constexpr double kExpLimit = 800;

inline F64 exp(F64 x) { return exp_scaled(clamp(x, -kExpLimit, kExpLimit)).rounded(); }

inline Pair exp_precise(F64 x) { return exp_precise(Pair(x)); }

// b^x, correctly rounded, given ln b. Results that are subnormal or nearly infinite in float32 take
// the slow path, but not zeros: masked logits are full of them.
template <const PairConstant& kLnBase, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64), ShortFloat V>
auto rounded_exponential() {
  if constexpr (kSame<V, F32>) {
    struct Estimate {
      Bracket mantissa;
      U32 k;
    };
    return Stages([](F32 x) { return EighthsOfExp::of<kLnBase>(x); },
                  [](EighthsOfExp x) { return Estimate{x.mantissa(), x.k}; },
                  [](Estimate y, F32 x) {
                    constexpr double kBinade = kLn2.hi / kLnBase.hi;
                    auto [below, above] = y.mantissa;
                    const Mask32 sure = (below == above) & (abs(x) < 125.9 * kBinade);
                    const Mask32 vanishes = x < -150.01 * kBinade;
                    const F32 value = from_bits(to_bits(below) + (y.k >> 3 << 23));
                    return settled<kFloat64, kPrecise, F32>(
                        {select(vanishes, 0, value), ~(sure | vanishes)}, x);
                  });
  } else {
    return correctly_rounded<V, 33, kFloat64, kPrecise>(widened().then([](F64 x) {
      return exp_estimate_in_range(clamp(x, -kExpShortLimit, kExpShortLimit) * kLnBase.hi);
    }));
  }
}

// The derivative of b^x.
template <const PairConstant& kLnBase>
F32 exponential_slope(F32 x) {
  constexpr double kLimit = 160 * kLn2.hi / kLnBase.hi;
  return PlainExp::of<kLnBase>(clamp(x, -kLimit, kLimit)).times(kLnBase.hi);
}

template <ShortFloat V>
auto exp_stages(V) {
  return rounded_exponential<kOne, exp, exp_precise, V>();
}

template <FloatVector V>
V exp_of_subnormal(V) {
  return 1.0;
}

JAX_OPS_OP(100, exp, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
