// asinh x = ln(x + sqrt(x^2 + 1)).
#pragma once

#include "math/common/inverse_hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// u is half the logarithm's argument, so that it cannot overflow. It solves u (u - |x|) = 1/4, and
// one step of Newton's method gives its low part.
inline F64 asinh(F64 x) {
  const F64 size = abs(x), half = 0.5 * size;
  const F64 root = min(sqrt(fma(half, half, 0.25)), half + 1.0);  // Even if the square overflows.
  const F64 u = half + root;
  const Pair gap = ordered_sum(u, -size);
  const F64 u_lo = fma(-u, gap.lo, fma(-u, gap.hi, 0.25)) / (root + root);
  return select((size > kLinearLimit) & isfinite(x), flip_sign(log_of_scaled({u, u_lo}, 1), x), x);
}

inline F64 asinh_estimate(F64 x) {
  const F64 y = log_estimate_in_range(abs(x) + sqrt(fma(x, x, 1.0)));
  return select((abs(x) > kLinearShortLimit) & isfinite(x), flip_sign(y, x), x);
}

inline Pair asinh_precise(F64 x) {
  return flip_sign(log_precise(sqrt(exact_sum(x * x, 1.0)) + abs(x)), x);
}

template <ShortFloat V>
V asinh(V x) {
  return correctly_rounded<asinh_estimate, 36, asinh, asinh_precise>(x);
}

// 1 / sqrt(x^2 + 1). The bound on the root serves where the square overflows.
template <FloatVector V>
V asinh_derivative(V x) {
  return 1 / min(sqrt(fma(x, x, V(1))), abs(x) + 1);
}

JAX_OPS_OP(203, asinh, 1, kCostly);
JAX_OPS_OP(213, asinh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
