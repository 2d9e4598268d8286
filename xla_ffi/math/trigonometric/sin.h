// sin x = (-1)^k sin(x - k pi).
#pragma once

#include "math/common/op.h"
#include "math/common/trig_core.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 sin(F64 x) { return sincos(x).sin; }

// The stages of an estimate, given the one that finds (-1)^k (x - k pi).
auto sine_estimate(auto reduce) {
  return widened().then(reduce, [](F64 r) { return r * horner(r * r, kSinHalfTurnEstimate); });
}

inline Pair sin_precise(F64 x) { return sincos_precise(x).sin; }

template <ShortFloat V>
auto sin_stages(V) {
  return correctly_rounded_periodic<V, 35, sin, sin_precise>(sine_estimate([](F64 x) {
    const RoundedInteger k = round_product(x, kInversePi);
    return flip_sign(subtract_half_turns(x, k.value), from_bits(k.bits << 63));
  }));
}

inline F64 sin_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(160, sin, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
