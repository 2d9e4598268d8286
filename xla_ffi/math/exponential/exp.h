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

inline F64 exp_estimate(F64 x) {
  return exp2_estimate_in_range(clamp(x, -kExpShortLimit, kExpShortLimit) * kLog2E.hi);
}

inline Pair exp_precise(F64 x) { return exp_precise(Pair(x)); }

template <ShortFloat V>
V exp(V x) {
  return correctly_rounded<exp_estimate, 34, exp, exp_precise>(x);
}

JAX_OPS_OP(100, exp, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
