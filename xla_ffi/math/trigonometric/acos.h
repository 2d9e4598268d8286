// acos x = pi/2 - asin x. With t = sqrt((1 - |x|) / 2), that is 2 asin t above 1/2, and
// pi - 2 asin t below -1/2.
#pragma once

#include "math/trigonometric/asin.h"

namespace jax_ops::JAX_OPS_ISA {

// |acos x| = |acos_quarter_turns pi/2 + the argument's angle|.
template <FloatVector V>
V acos_quarter_turns(V x, typename V::Truth outer) {
  const V sign = copysign(V(1.0), x);
  return select(outer, sign - 1.0, -sign);
}

inline F64 acos(F64 x) {
  const auto argument = AsinArgument::of(abs(x));
  return abs(add_quarter_turns(acos_quarter_turns(x, argument.outer), argument.angle()));
}

inline Pair acos_precise(F64 x) { return atan2_precise(other_leg(x), Pair(x)); }

template <ShortFloat V>
auto acos_stages(V) {
  const auto estimate = asin_factors().then([](AsinFactors y, F32 x) {
    const Mask32 outer = abs(x) > 0.5;
    const F64 angle = y.t * y.ratio;
    return fma(to_f64(acos_quarter_turns(x, outer)), kHalfPi.hi,
               select(outer, angle + angle, angle));
  });
  return correctly_rounded<V, 35, acos, acos_precise>(estimate,
                                                      [](auto y, auto) { return abs(y); });
}

template <FloatVector V>
V acos_derivative(V x) {
  return -asin_derivative(x);
}

inline F64 acos_of_subnormal(F64) { return kHalfPi.hi; }

JAX_OPS_OP(164, acos, 1, kCostly);
JAX_OPS_OP(174, acos_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
