// x sigmoid(x (linear + cubic x^2)), in float32.
#pragma once

#include "math/constants/activations.h"
#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> gelu_tanh_in_float32(F32 x) {
  const F32 clamped = clamp(x, -11.0, 11.0);
  const Pair32 rate = Pair32::product(clamped, clamped) * kGeluTanhCubic + kGeluTanhLinear;
  const Pair32 y = sigmoid_pair32((rate * clamped).normalized()) * max(-11.0, x);
  return or_zero(round_within<36>(y, x), x < -11.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
