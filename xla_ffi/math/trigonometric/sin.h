// sin x = (-1)^k sin(x - k pi).
#pragma once

#include "math/common/op.h"
#include "math/common/trig_core.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 sin(F64 x) { return sincos(x).sin; }

inline F64 sin_estimate_in_range(F64 x) {
  const RoundedInteger k = round_product(x, kInversePi);
  const F64 r = subtract_half_turns(x, k.value);
  return flip_sign(r, from_bits(k.bits << 63)) * horner(r * r, kSinHalfTurnEstimate);
}

inline Pair sin_precise(F64 x) { return sincos_precise(x).sin; }

template <ShortFloat V>
V sin(V x) {
  return correctly_rounded_periodic<sin_estimate_in_range, 35, sin, sin_precise>(x);
}

JAX_OPS_OP(160, sin, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
