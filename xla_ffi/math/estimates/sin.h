// sin x, in float32.
#pragma once

#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> sin_in_float32(F32 x) {
  auto [value, doubtful] = sine_in_float32(abs(x), 0);
  return {flip_sign(value, x), doubtful};
}

}  // namespace jax_ops::JAX_OPS_ISA
