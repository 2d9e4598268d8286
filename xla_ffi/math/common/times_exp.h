// A product whose factors may be far out of range although it is not.
#pragma once

#include "math/power/pow.h"

namespace jax_ops::JAX_OPS_ISA {

// factor e^t within 2 ULP, for any finite t. A factor that is zero, infinite or NaN is the result.
JAX_OPS_RARE F64 factor_times_exp(F64 factor, Pair t) {
  auto [k, mantissa] = centre(abs(factor));
  const Scaled power = exp_for_pow(t + Pair(kLn2) * k);
  const F64 size = scale((normalized(power.mantissa) * mantissa).rounded(), power.exponent);
  return select(isfinite(factor) & (factor != 0.0), copysign(size, factor), factor);
}

}  // namespace jax_ops::JAX_OPS_ISA
