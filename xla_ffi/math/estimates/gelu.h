// x times the normal distribution function, in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

// The normal tail beyond a, over e^(-a^2 / 2). This ratio R has R' = a R - 1 / sqrt(2 pi), so its
// Taylor coefficients about a node follow from the first two.
inline Pair32 tail_ratio_pair32(F32 a) {
  const Steps node(a, 16);
  const F32 at = node.value * 0x1p-4, d = a - at;
  auto [c0, c0_lo, c1, c1_lo] = lookup(kTailRatioNodes, node.bits).column;
  const F32 c2 = 0.5 * (fma(at, c1, c0) + fma(at, c1_lo, c0_lo));
  const F32 c3 = fma(at, c2, c1) * (1.0 / 3), c4 = fma(at, c3, c2) * 0.25;
  const F32 c5 = fma(at, c4, c3) * 0.2, c6 = fma(at, c5, c4) * (1.0 / 6);
  const F32 bend = d * d * fma(d, fma(d, fma(d, fma(d, c6, c5), c4), c3), c2);
  return (Pair32(c1, c1_lo) * d + Pair32(c0, c0_lo + bend)).normalized();
}

inline Rounding<F32> gelu_in_float32(F32 x) {
  const F32 a = min(12.5, abs(x));
  const Pair32 tail = exp_pair32(Pair32::product(a, -0.5 * a)) * tail_ratio_pair32(a);
  const Pair32 y = select(x > 0.0, -tail + F32(1.0), tail) * max(-14.5, x);
  return or_zero(round_within(y, abs(y.hi) * 0x1p-38 + tail.hi * a * 0x1p-33, x), x < -14.5);
}

}  // namespace jax_ops::JAX_OPS_ISA
