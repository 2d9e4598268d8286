// acosh x = ln(x + sqrt(x^2 - 1)).
#pragma once

#include "math/common/inverse_hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
V with_acosh_edges(V x, V y) {
  return select(x >= 1.0, select(x < kInfinity, y, x), kNaN);
}

// u is half the logarithm's argument, so that it cannot overflow. It solves u (x - u) = 1/4, and
// one step of Newton's method gives its low part.
inline auto acosh_stages(F64) {
  return Stages(
      [](F64 x) {
        const F64 half = 0.5 * x;
        return min(sqrt(fma(half, half, -0.25)), half);  // Even if the square overflows.
      },
      [](F64 root, F64 x) {
        const F64 u = 0.5 * x + root;
        return Pair(u, fma(u, x - u, -0.25) / fma(root, 2.0, 0x1p-100));  // Not 0/0 at 1.
      },
      [](Pair u, F64 x) { return with_acosh_edges(x, log_of_scaled(u, 1)); });
}
inline F64 acosh(F64 x) { return acosh_stages(x)(x); }

inline Pair acosh_precise(F64 x) { return log_precise(sqrt(exact_sum(x * x, -1.0)) + x); }

template <ShortFloat V>
auto acosh_stages(V) {
  return correctly_rounded<V, 36, acosh, acosh_precise>(
      log_of_root_sum_estimate<-1>(), [](auto y, auto x) { return with_acosh_edges(x, y); });
}

// 1 / sqrt(x^2 - 1). The bound on the root serves where the square overflows.
template <FloatVector V>
V acosh_derivative(V x) {
  return select(x >= 1, 1 / min(sqrt(fma(x, x, V(-1))), x), kNaN);
}

inline F64 acosh_of_subnormal(F64) { return kNaN; }

JAX_OPS_OP(204, acosh, 1, kCostly);
JAX_OPS_OP(214, acosh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
