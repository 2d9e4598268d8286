// e^x.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, e^x rounds to zero or infinity. Clamping keeps infinities on the fast path.
inline constexpr double kExpShortLimit = 200;
inline constexpr double kExpLimit = 800;

inline F64 exp(F64 x) { return exp_scaled(clamp(x, -kExpLimit, kExpLimit)).rounded(); }

// b^x within 2^-38, given ln b.
template <const PairConstant& kLnBase>
auto exponential_estimate() {
  return Stages([](F32 x) { return to_f64(clamp(x, -kExpShortLimit, kExpShortLimit)); },
                [](F64 x) {
                  constexpr double kBiasedShift = kRoundingShift + 1023;
                  const F64 shifted = fma(x, kLnBase.hi * kLog2E.hi, kBiasedShift);
                  return ShortExp{fma(shifted - kBiasedShift, -kLn2.hi, x * kLnBase.hi),
                                  from_bits(to_bits(shifted) << 52)};
                },
                [](ShortExp x) {
                  return fma(even_odd_horner(x.r, x.r * x.r, kExpm1Estimate), x.r * x.power,
                             x.power);
                });
}

// b^x, correctly rounded. Results that are subnormal in float32 skip the estimate.
template <ShortFloat V, const PairConstant& kLnBase, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64)>
auto rounded_exponential() {
  return correctly_rounded<V, 38, kFloat64, kPrecise>(
      exponential_estimate<kLnBase>(), AsEstimated(), [](F32 x) {
        constexpr double kLog2Base = kLnBase.hi * kLog2E.hi;
        return (x > -150.01 / kLog2Base) & (x < -125.99 / kLog2Base);
      });
}

inline Pair exp_precise(F64 x) { return exp_precise(Pair(x)); }

template <ShortFloat V>
auto exp_stages(V) {
  return rounded_exponential<V, kOne, exp, exp_precise>();
}

JAX_OPS_OP(100, exp, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
