// e^x - 1. Its derivative is `exp`.
#pragma once

#include "math/exponential/exp.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, the smaller of e^x and 1 does not show beside the other.
inline constexpr double kExpm1Limit = 700;

JAX_OPS_RARE F64 expm1_huge(F64 x) { return exp(x); }

inline F64 expm1(F64 x) {
  const F64 result = copysign(expm1_pair(max(-kExpm1Limit, x)).hi, x);
  const Mask64 huge = x > kExpm1Limit;
  if (any(huge)) [[unlikely]] {
    return select(huge, expm1_huge(x), result);
  }
  return result;
}

inline Pair expm1_precise(F64 x) { return expm1_precise(Pair(x)); }

template <ShortFloat V>
auto expm1_stages(V) {
  return correctly_rounded<V, 37, expm1, expm1_precise>(
      Stages([](F32 x) { return to_f64(clamp(x, -kExpShortLimit, kExpShortLimit)); },
             [](F64 x) { return ShortExp::of(x); }, [](ShortExp x) { return x.expm1(); }));
}

inline F64 expm1_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(105, expm1, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
