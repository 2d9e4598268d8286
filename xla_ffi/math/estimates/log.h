// ln x = k ln 2 + ln(mantissa), in float32.
#pragma once

#include "math/common/mantissa.h"
#include "math/estimates/cores.h"

namespace jax_ops::JAX_OPS_ISA {

inline Rounding<F32> log_in_float32(F32 x) {
  auto [k, mantissa] = centre_normal(x, 0.75);
  const Pair32 y = Pair32(kLn2) * k + log1p_pair32(Pair32(mantissa - 1.0));
  auto [value, doubtful] = round_within<35>(y, x);
  return {value, doubtful | outside_positive(x, FormatOf<F32>::kLeastNormal, kInfinity)};
}

}  // namespace jax_ops::JAX_OPS_ISA
