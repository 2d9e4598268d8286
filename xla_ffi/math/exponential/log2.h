// log2(x) = ln x / ln 2.
#pragma once

#include "math/exponential/log.h"

namespace jax_ops::JAX_OPS_ISA {

inline auto log2_stages(F64) { return log_times<kLog2E>(); }
inline F64 log2(F64 x) { return log2_stages(x)(x); }

// Exact at powers of two, since a whole number may be a tie in a narrow float.
inline Pair log2_precise(F64 x) {
  auto [k, mantissa] = centre_normal(x);
  return log_precise(mantissa) * kLog2E + k;
}

template <ShortFloat V>
auto log2_stages(V) {
  return correctly_rounded<V, 37, log2, log2_precise>(log_estimate<kLog2E>());
}

template <FloatVector V>
V log2_derivative(V x) {
  return log_slope(x, kLog2E.hi);
}

JAX_OPS_OP(108, log2, 1, kCostly);
JAX_OPS_OP(109, log2_derivative, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
