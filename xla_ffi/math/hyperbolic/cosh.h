// cosh x = (e^x + e^-x) / 2.
#pragma once

#include "math/common/hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 cosh(F64 x) { return half_exp_sum(abs(x), 1); }

inline Pair cosh_precise(F64 x) { return (exp_precise(Pair(x)) + exp_precise(Pair(-x))) * 0.5; }

template <ShortFloat V>
auto cosh_stages(V) {
  return correctly_rounded<V, 36, cosh, cosh_precise>(half_exp_sum_estimate<1>());
}

inline F64 cosh_of_subnormal(F64) { return 1.0; }

JAX_OPS_OP(201, cosh, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
