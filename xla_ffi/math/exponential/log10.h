// log10(x) = ln x / ln 10.
#pragma once

#include "math/exponential/log.h"

namespace jax_ops::JAX_OPS_ISA {

inline auto log10_stages(F64) { return log_times<kLog10E>(); }
inline F64 log10(F64 x) { return log10_stages(x)(x); }

inline Pair log10_precise(F64 x) { return log_precise(x) * kLog10E; }

template <ShortFloat V>
auto log10_stages(V) {
  return correctly_rounded<V, 37, log10, log10_precise>(log_estimate<kLog10E>());
}

template <FloatVector V>
V log10_derivative(V x) {
  return log_slope(x, kLog10E.hi);
}

JAX_OPS_OP(110, log10, 1, kCostly);
JAX_OPS_OP(111, log10_derivative, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
