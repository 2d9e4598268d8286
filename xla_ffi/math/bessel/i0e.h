// e^-|x| I0(x), the scaled modified Bessel function of order 0. It is even.
#pragma once

#include "math/bessel/fixed_order.h"

namespace jax_ops::JAX_OPS_ISA {

inline F64 i0e(F64 x) {
  const F64 a = abs(x);
  return with_bessel_tail<0>(a, piecewise(kI0ePieces, kI0ePiecesOffset, a).rounded(), kI0eFar);
}

inline Pair i0e_precise(F64 x) { return fixed_order_precise(0, abs(x)); }

template <ShortFloat V>
auto i0e_stages(V) {
  return correctly_rounded<V, 39, i0e, i0e_precise>(
      fixed_order_estimate<0, kI0eNumerator, kI0eDenominator>());
}

// i1e(x) - sign(x) i0e(x), which would cancel. It is 0 at the kink, as in JAX.
inline F64 i0e_derivative(F64 x) {
  const F64 a = abs(x), near = piecewise(kI0eSlopePieces, kI0eSlopePiecesOffset, a).rounded();
  return select(x == 0.0, 0.0, flip_sign(with_bessel_tail<1>(a, near, kI0eSlopeFar), x));
}
inline F32 i0e_derivative(F32 x) { return round_to<F32>(i0e_derivative(to_f64(x))); }

inline F64 i0e_of_subnormal(F64) { return 1.0; }

JAX_OPS_OP(320, i0e, 1, kCostly);
JAX_OPS_OP(321, i0e_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
