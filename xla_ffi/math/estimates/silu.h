// x sigmoid(x), in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> silu_in_float32(F32 x) {
  return or_zero(round_within<36>(sigmoid_pair32(Pair32(x)) * max(-110.0, x), x), x < -110.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
