// The Hurwitz zeta function, and its derivative in q, which is -x zeta(x + 1, q).
#pragma once

#include "math/common/op.h"
#include "math/zeta/reflection.h"

namespace jax_ops::JAX_OPS_ISA {
namespace hurwitz {

template <class V, bool kDerivative>
F64 zeta_or_slope(F64 x, F64 q) {
  const F64 finite_x = min(0x1.fffffffffffffp1023, x);
  const F64 s = kDerivative ? finite_x + 1.0 : finite_x;
  Reduced reduced = reduce_by_logarithms<V>(s, mirrored(q));
  if (any(outside_positive(q, 0x1p-1074, kInfinity))) [[unlikely]] {
    const Mask64 odd = kDerivative ? ~is_odd(x) : is_odd(x);
    reduced = reduce_unusual(reduced, s, x - rint(x) == 0.0, odd, q);
  }
  const Pair order = exact_sum(limited_exponent(x), kDerivative ? 0.0 : -1.0);
  const F64 factor = kDerivative ? -finite_x * reduced.sum : reduced.sum;
  const F64 result = times_inverse_power<V>(factor, reduced.base, order);
  if constexpr (kDerivative) return select(x >= 1.0, result, kNaN);
  return select(x > 1.0, result, select((x == 1.0) & ~isnan(q), kInfinity, F64(kNaN)));
}

}  // namespace hurwitz

template <OneOf<F32, F64> V>
V zeta(V x, V q) {
  return round_to<V>(hurwitz::zeta_or_slope<V, false>(to_f64(x), to_f64(q)));
}

template <OneOf<F32, F64> V>
V zeta_derivative_y(V x, V q) {
  return round_to<V>(hurwitz::zeta_or_slope<V, true>(to_f64(x), to_f64(q)));
}

JAX_OPS_OP(350, zeta, 2, kCostly);
JAX_OPS_OP(351, zeta_derivative_y, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
