// x n / (n + 2), with n = e (e + 2) and e = e^x, in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> mish_in_float32(F32 x) {
  const Pair32 e = exp_pair32(Pair32(clamp(x, -kExpPairLimit, 20.0))), n = e * (e + F32(2.0));
  return or_zero(round_within<36>(n / (n + F32(2.0)) * max(-110.0, x), x), x < -110.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
