// e^-|x| I1(x), the scaled modified Bessel function of order 1. It is odd.
#pragma once

#include "math/bessel/fixed_order.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 i1e(F64 x) {
  const F64 a = abs(x);
  const Pair ratio = piecewise(kI1ePieces, kI1ePiecesOffset, a);
  return copysign(with_bessel_tail<0>(a, fma(a, ratio.hi, a * ratio.lo), kI1eFar), x);
}

// For a tiny x it is x / 2 less a trace, so every other subnormal float32 would be a tie that only
// the slowest precision breaks. This makes the trace show in float64.
inline F64 i1e_with_tie_broken(F64 x) {
  return i1e(x) * select(abs(x) < 0x1p-100, F64(1 - 0x1p-30), 1.0);
}

inline Pair i1e_precise(F64 x) { return flip_sign(fixed_order_precise(1, abs(x)), x); }

template <ShortFloat V>
auto i1e_stages(V) {
  const auto underflows = [](F32 x) { return (abs(x) < 0x1p-124) & (x != 0.0); };
  return correctly_rounded<V, 39, i1e_with_tie_broken, i1e_precise>(
      fixed_order_estimate<1, kI1eNumerator, kI1eDenominator>(), WithSignOfX(), underflows);
}

// i0e(x) - i1e(x) (sign(x) + 1 / x), which would cancel. The table leaves out its zero as a factor.
inline F64 i1e_derivative(F64 x) {
  const F64 a = abs(x), past_peak = (a - kI1ePeak.hi) - kI1ePeak.lo;
  const F64 ratio = piecewise(kI1eSlopePieces, kI1eSlopePiecesOffset, a).rounded();
  return with_bessel_tail<1>(a, past_peak * ratio, kI1eSlopeFar);
}
inline F32 i1e_derivative(F32 x) { return round_to<F32>(i1e_derivative(to_f64(x))); }

JAX_OPS_OP(322, i1e, 1, kCostly);
JAX_OPS_OP(323, i1e_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
