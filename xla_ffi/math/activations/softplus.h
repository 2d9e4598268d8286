// softplus(x) = log(1 + e^x) = max(x, 0) + 2 atanh(s), with s = e / (2 + e) and e = e^-|x|.
// s is at most 1/3, so the logarithm needs no reduction of its own. The derivative is sigmoid.
#pragma once

#include "math/activations/tail.h"
#include "math/common/exp_ratio.h"
#include "math/common/log_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/activations.h"

namespace jax_ops::JAX_OPS_ISA {

inline auto softplus_stages(F64) {
  return Stages([](F64 x) { return exp_scaled(into_tail(x)); },
                [](Scaled e) { return Logistic::of({e.mantissa, e.exponent - 1}); },
                [](Logistic ratio, F64 x) {
                  auto [mantissa, power] = ratio;
                  const F64 s = mantissa.rounded() * power.value(), s2 = s * s;
                  const F64 rest = fma(mantissa.hi * s2,
                                       even_odd_horner(s2, s2 * s2, kSoftplusTail), mantissa.lo);
                  return max(0.0, x) + power.times(2.0 * (mantissa.hi + rest));
                });
}
inline F64 softplus(F64 x) { return softplus_stages(x)(x); }

inline auto softplus_estimate() {
  return Stages(
      [](F32 x) { return to_f64(min(kTailShortLimit, abs(x))); },
      [](F64 a) {
        const Ratio e = exp2_ratio(a, -kLog2E.hi);
        return Ratio{e.numerator, fma(2.0, e.denominator, e.numerator)};
      },
      Quotient(),
      [](F64 s, F32 x) { return fma(s, estrin(s * s, kSoftplusEstimate), to_f64(max(0.0, x))); });
}

inline Pair softplus_precise(F64 x) {
  return log1p_precise(normalized(exp_precise(Pair(-abs(x))))) + max(0.0, x);
}

template <ShortFloat V>
auto softplus_stages(V) {
  return correctly_rounded<V, 38, softplus, softplus_precise, Underflow::kYes>(softplus_estimate());
}

inline F64 softplus_of_subnormal(F64) { return kLn2.hi; }

JAX_OPS_OP(269, softplus, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
