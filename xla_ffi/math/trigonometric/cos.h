// cos x = (-1)^k sin(x - (k - 1/2) pi).
#pragma once

#include "math/trigonometric/sin.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 cos(F64 x) { return sincos(x).cos; }

inline Pair cos_precise(F64 x) { return sincos_precise(x).cos; }

template <ShortFloat V>
auto cos_stages(V) {
  return correctly_rounded_periodic<V, 35, cos, cos_precise>(sine_estimate([](F64 x) {
    const F64 shifted = fma(x, kInversePi, 0.5) + kRoundingShift;
    const F64 r = subtract_half_turns(x, shifted - kRoundingShift - 0.5);
    return flip_sign(r, from_bits(to_bits(shifted) << 63));
  }));
}

inline F64 cos_of_subnormal(F64) { return 1.0; }

JAX_OPS_OP(161, cos, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
