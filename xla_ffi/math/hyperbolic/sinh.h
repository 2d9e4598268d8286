// sinh x = (e^x - e^-x) / 2.
#pragma once

#include "math/common/hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 sinh(F64 x) { return copysign(half_exp_sum(abs(x), -1), x); }

inline Pair sinh_precise(F64 x) {
  const Pair growth = expm1_precise(Pair(abs(x)));
  return flip_sign((growth + growth / (growth + 1.0)) * 0.5, x);
}

template <ShortFloat V>
auto sinh_stages(V) {
  return correctly_rounded<V, 36, sinh, sinh_precise>(half_exp_sum_estimate<-1>(), WithSignOfX());
}

inline F64 sinh_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(200, sinh, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
