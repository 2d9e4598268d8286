// max(x, 0) + ln(1 + e^-|x|), in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> softplus_in_float32(F32 x) {
  const Pair32 y = log1p_pair32(exp_pair32(Pair32(-min(kExpPairLimit, abs(x))))) + max(0.0, x);
  return or_zero(round_within<35>(y, x), x < -105.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
