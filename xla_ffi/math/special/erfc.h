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
  const SmallPower power(tail.exponent);
  const F64 hi = fma(-tail.mantissa.hi, power.value(), 2.0);
  const F64 lo =
      fma(-tail.mantissa.lo, power.value(), fma(-tail.mantissa.hi, power.value(), 2.0 - hi));
  return select(x < 0.0, hi + lo, power.times(tail.mantissa.rounded()));
}

inline auto erfc_estimate() {
  return Stages([](F32 x) { return to_f64(min(kErfcShortLimit, abs(x))); },
                [](F64 a) { return gaussian_times(a, erfcx_ratio(a)); }, Quotient(),
                [](F64 tail, F32 x) { return select(signbit(x), 2.0 - tail, tail); });
}

inline Pair erfc_precise(F64 x) { return erfc_precise(Pair(x)); }

template <ShortFloat V>
auto erfc_stages(V) {
  return correctly_rounded<V, 39, erfc, erfc_precise, Underflow::kYes>(erfc_estimate());
}

template <FloatVector V>
V erfc_derivative(V x) {
  return -erf_derivative(x);
}

inline F64 erfc_of_subnormal(F64) { return 1.0; }

JAX_OPS_OP(232, erfc, 1, kCostly);
JAX_OPS_OP(233, erfc_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
