// acosh x = ln(x + sqrt(x^2 - 1)).
#pragma once

#include "math/common/inverse_hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 with_acosh_edges(F64 x, F64 y) {
  return select(x >= 1.0, select(x < kInfinity, y, x), kNaN);
}

// u is half the logarithm's argument, so that it cannot overflow. It solves u (x - u) = 1/4, and
// one step of Newton's method gives its low part.
inline F64 acosh(F64 x) {
  const F64 half = 0.5 * x;
  const F64 root = min(sqrt(fma(half, half, -0.25)), half);  // Even if the square overflows.
  const F64 u = half + root;
  const F64 u_lo = fma(u, x - u, -0.25) / fma(root, 2.0, 0x1p-100);  // Not 0/0 at 1.
  return with_acosh_edges(x, log_of_scaled({u, u_lo}, 1));
}

inline F64 acosh_estimate(F64 x) {
  return with_acosh_edges(x, log_estimate_in_range(x + sqrt(fma(x, x, -1.0))));
}

inline Pair acosh_precise(F64 x) { return log_precise(sqrt(exact_sum(x * x, -1.0)) + x); }

template <ShortFloat V>
V acosh(V x) {
  return correctly_rounded<acosh_estimate, 36, acosh, acosh_precise>(x);
}

// 1 / sqrt(x^2 - 1). The bound on the root serves where the square overflows.
template <FloatVector V>
V acosh_derivative(V x) {
  return select(x >= 1, 1 / min(sqrt(fma(x, x, V(-1))), x), kNaN);
}

JAX_OPS_OP(204, acosh, 1, kCostly);
JAX_OPS_OP(214, acosh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
