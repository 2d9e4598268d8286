// 1 / (1 + e^-x), in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> sigmoid_in_float32(F32 x) {
  return or_zero(round_within<36>(sigmoid_pair32(Pair32(x)), x), x < -105.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
