// erfc(x) = 1 - erf(x), and erfc(-a) = 2 - erfc(a).
#pragma once

#include "math/common/erfc_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/special/erf.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 erfc(F64 x) {
  const F64 a = min(kErfcLimit, abs(select(x < -kErfLimit, kErfLimit, x)));
  const Scaled tail = exp_times(exact_product(a, -a), erfcx_pair(a));
  const F64 power = power_of_two(tail.exponent);  // In range if x < 0.
  const F64 hi = fma(-tail.mantissa.hi, power, 2.0);
  const F64 lo = fma(-tail.mantissa.lo, power, fma(-tail.mantissa.hi, power, 2.0 - hi));
  return select(x < 0.0, hi + lo, tail.rounded());
}

inline F64 erfc_estimate(F64 x) {
  const F64 a = min(kErfcShortLimit, abs(x));
  const F64 tail = gaussian_estimate(a, erfcx_ratio(a));
  return select(signbit(x), 2.0 - tail, tail);
}

inline Pair erfc_precise(F64 x) { return erfc_precise(Pair(x)); }

template <ShortFloat V>
V erfc(V x) {
  return correctly_rounded<erfc_estimate, 39, erfc, erfc_precise>(x);
}

template <FloatVector V>
V erfc_derivative(V x) {
  return -erf_derivative(x);
}

JAX_OPS_OP(232, erfc, 1, kCostly);
JAX_OPS_OP(233, erfc_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
