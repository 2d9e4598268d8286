// The error function, from tables of polynomials: it is flat before they grow large.
#pragma once

#include "math/common/erfc_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/erf.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 erf(F64 x) {
  return flip_sign(piecewise(kErfPieces, kErfPiecesOffset, min(kErfLimit, abs(x))).rounded(), x);
}

inline F64 erf_estimate(F64 x) {
  const F64 clamped = clamp(x, -kErfShortLimit, kErfShortLimit);
  const F64 a = abs(clamped);
  const U64 nearest = to_bits(a + kRoundingShift * kErfEstimateStep);
  return clamped * horner(a, lookup(kErfEstimate, nearest));
}

inline Pair erf_precise(F64 x) { return erf_precise(Pair(x)); }

template <ShortFloat V>
V erf(V x) {
  return correctly_rounded<erf_estimate, 37, erf, erf_precise>(x);
}

// 2 / sqrt(pi) e^(-x^2).
inline F64 erf_derivative(F64 x) {
  const F64 a = min(kErfcLimit, abs(x));
  const Scaled gaussian = exp_scaled(exact_product(a, -a));
  const Pair mantissa = gaussian.mantissa;
  return scale(fma(mantissa.hi, kTwoOverSqrtPi, mantissa.lo * kTwoOverSqrtPi), gaussian.exponent);
}
inline F32 erf_derivative(F32 x) {
  const F64 a = to_f64(min(kErfcShortLimit, abs(x)));
  return round_to<F32>(kTwoOverSqrtPi * exp_estimate_in_range(a * -a));
}

JAX_OPS_OP(230, erf, 1, kCostly);
JAX_OPS_OP(231, erf_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
