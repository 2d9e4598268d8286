// e^x / (1 + e^x)^2, the shape of the derivatives of tanh and sigmoid.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/exp_float32.h"

namespace jax_ops::JAX_OPS_ISA {

// 2^64 e^x for x <= 0, or something too small to show once the 2^64 is gone.
inline F32 lifted_decay(F32 x) { return PlainExp::of(max(-kPlainExpLimit, x)).lifted(); }
inline F64 lifted_decay(F64 x) {
  const Scaled decay = exp_scaled(max(-748, x));
  return decay.mantissa.rounded() * power_of_two(decay.exponent + 64);
}

// For x <= 0, times a power of two. Nothing underflows before the division.
template <int kFactor, FloatVector V>
V logistic_slope(V x) {
  const V decay = lifted_decay(x);
  return decay /
         fma(decay, fma(decay, V(0x1p-64 / kFactor), V(2.0 / kFactor)), V(0x1p64 / kFactor));
}

}  // namespace jax_ops::JAX_OPS_ISA
