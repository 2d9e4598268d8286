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

inline F64 softplus(F64 x) {
  const Exponential e(exp_scaled(-min(kTailLimit, abs(x))));
  const Pair mantissa = e.mantissa / e.plus(2);
  const F64 s = mantissa.rounded() * scale(1.0, e.exponent);
  const F64 s2 = s * s;
  const F64 rest = fma(mantissa.hi * s2, even_odd_horner(s2, s2 * s2, kSoftplusTail), mantissa.lo);
  return max(0.0, x) + scale(2.0 * (mantissa.hi + rest), e.exponent);
}

inline F64 softplus_estimate(F64 x) {
  const Ratio e = exp2_ratio(min(kTailShortLimit, abs(x)), -kLog2E.hi);
  const F64 s = e.numerator / fma(2.0, e.denominator, e.numerator);
  return fma(s, estrin(s * s, kSoftplusEstimate), max(0.0, x));
}

inline Pair softplus_precise(F64 x) {
  return log1p_precise(normalized(exp_precise(Pair(-abs(x))))) + max(0.0, x);
}

template <ShortFloat V>
V softplus(V x) {
  return correctly_rounded<softplus_estimate, 38, softplus, softplus_precise>(x);
}

JAX_OPS_OP(269, softplus, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
