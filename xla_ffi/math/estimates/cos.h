// cos x, in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> cos_in_float32(F32 x) { return sine_in_float32(x, 1); }

}  // namespace jax_ops::JAX_OPS_ISA
