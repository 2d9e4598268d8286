// cosh x = (e^x + e^-x) / 2.
#pragma once

#include "math/common/hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 cosh(F64 x) { return half_exp_sum(abs(x), 1); }

inline F64 cosh_estimate(F64 x) { return half_exp_sum_estimate(abs(x), 1); }

inline Pair cosh_precise(F64 x) { return (exp_precise(Pair(x)) + exp_precise(Pair(-x))) * 0.5; }

template <ShortFloat V>
V cosh(V x) {
  return correctly_rounded<cosh_estimate, 36, cosh, cosh_precise>(x);
}

JAX_OPS_OP(201, cosh, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
