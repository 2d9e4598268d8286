// Roots from the CPU's rough 1 / sqrt(x), which is many times quicker than its root or quotient.
#pragma once

#include "math/common/mantissa.h"
#include "math/quick/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// With the residual e = 1 - x y^2, the root is y (1 + e/2 + 3 e^2 / 8). A residual is NaN where y
// is zero or infinite.
inline auto rsqrt_quick(F32) {
  struct Rough {
    F32 y, residual;
  };
  return Stages(
      [](F32 x) {
        const F32 y = rough_rsqrt(x), root = x * y;
        return Rough{y, fma(fma(-x, y, root), y, fma(-root, y, 1.0))};
      },
      [](Rough rough) {
        auto [y, e] = rough;
        const F32 half = fma(e, 0.375, 0.5);
        const F32 below = fma(y, fma(e, half, -0x1p-35), y);
        return Quick{below, below == fma(y, fma(e, half, 0x1p-35), y)};
      });
}

// sqrt(x) within 2^-36, where x.lo is a few ULP of x.hi at most: two steps of Newton's method.
inline Pair32 quick_sqrt(Pair32 x) {
  const F32 y = rough_rsqrt(x.hi), slope = 0.5 * y, rough = x.hi * y;
  const F32 root = fma(fma(-rough, rough, x.hi), slope, rough);
  return {root, (fma(-root, root, x.hi) + x.lo) * slope};
}

// A square that overflows makes the estimate NaN.
inline auto hypot_quick(F32, F32) {
  return Stages(
      [](F32 x, F32 y) {
        const F32 larger = max(abs(x), abs(y)), smaller = min(abs(y), abs(x));
        const Pair32 major = Pair32::product(larger, larger);
        const F32 sum = fma(smaller, smaller, major.hi);
        return Pair32(sum, fma(smaller, smaller, major.hi - sum) + major.lo);
      },
      [](Pair32 square) { return quick_sqrt(square); },
      [](Pair32 root) { return round_relative(root, 35).only_where(root.hi > 0x1p-50); });
}

}  // namespace jax_ops::JAX_OPS_ISA
