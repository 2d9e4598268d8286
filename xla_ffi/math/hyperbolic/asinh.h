// asinh x = ln(x + sqrt(x^2 + 1)).
#pragma once

#include "math/common/inverse_hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// u is half the logarithm's argument, so that it cannot overflow. It solves u (u - |x|) = 1/4, and
// one step of Newton's method gives its low part.
inline auto asinh_stages(F64) {
  return Stages(
      [](F64 x) {
        const F64 half = 0.5 * abs(x);
        return min(sqrt(fma(half, half, 0.25)), half + 1.0);  // Even if the square overflows.
      },
      [](F64 root, F64 x) {
        const F64 u = 0.5 * abs(x) + root;
        const Pair gap = ordered_sum(u, -abs(x));
        return Pair(u, fma(-u, gap.lo, fma(-u, gap.hi, 0.25)) / (root + root));
      },
      [](Pair u, F64 x) {
        return select((abs(x) > kLinearLimit) & isfinite(x), flip_sign(log_of_scaled(u, 1), x), x);
      });
}
inline F64 asinh(F64 x) { return asinh_stages(x)(x); }

inline Pair asinh_precise(F64 x) {
  return flip_sign(log_precise(sqrt(exact_sum(x * x, 1.0)) + abs(x)), x);
}

template <ShortFloat V>
auto asinh_stages(V) {
  return correctly_rounded<V, 36, asinh, asinh_precise>(
      log_of_root_sum_estimate<1>(), [](auto y, auto x) {
        return select((abs(x) > kLinearShortLimit) & isfinite(x), flip_sign(y, x), x);
      });
}

// 1 / sqrt(x^2 + 1). The bound on the root serves where the square overflows.
template <FloatVector V>
V asinh_derivative(V x) {
  return 1 / min(sqrt(fma(x, x, V(1))), abs(x) + 1);
}

inline F64 asinh_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(203, asinh, 1, kCostly);
JAX_OPS_OP(213, asinh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
