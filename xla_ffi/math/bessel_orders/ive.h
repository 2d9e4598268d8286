// e^-x I_v(x), and its derivatives in x.
#pragma once

#include "math/bessel_orders/higher_derivatives.h"
#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <OneOf<F32, F64> V>
V ive(V v, V x) {
  return round_to<V>(
      any_order::scaled_i(to_f64(v), to_f64(v - rint(v)), to_f64(x), false, any_order::kEffort<V>));
}

template <OneOf<F32, F64> V>
V ive_derivative_y(V v, V x) {
  return round_to<V>(
      any_order::scaled_i(to_f64(v), to_f64(v - rint(v)), to_f64(x), true, any_order::kEffort<V>));
}

template <OneOf<F32, F64> V>
V ive_derivative_of_order(V v, V x, V m) {
  return round_to<V>(any_order::higher_derivative(to_f64(v), to_f64(x), to_f64(m), 1));
}

JAX_OPS_OP(360, ive, 2, kCostly);
JAX_OPS_OP(361, ive_derivative_y, 2, kCostly);
JAX_OPS_OP(362, ive_derivative_of_order, 3, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
