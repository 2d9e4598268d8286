// tanh x = (e^2x - 1) / (e^2x + 1), in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> tanh_in_float32(F32 x) {
  const F32 a = min(10.0, abs(x));
  const Pair32 growth = exp_pair32(Pair32(a + a));
  const Pair32 ratio = (growth + F32(-1.0)).normalized() / (growth + F32(1.0));
  // The numerator cancels for a small x, which takes Taylor's series.
  const F32 square = a * a;
  const Pair32 cubic = Pair32::product(a, a) * a * Pair32(PairConstant{-1.0 / 3, 0});
  const F32 later =
      square * square * a * fma(square, fma(square, 62.0 / 2835, -17.0 / 315), 2.0 / 15);
  const Pair32 series = Pair32(cubic.hi, cubic.lo + later) + a;
  const Mask32 is_small = a < 0x1p-4;
  const F32 error = select(is_small, a * 0x1p-36, 0x1p-38);
  auto [value, doubtful] = round_within(select(is_small, series, ratio), error, x);
  return {copysign(value, x), doubtful};
}

}  // namespace jax_ops::JAX_OPS_ISA
