// The last step of gemm, in the accumulator's dtype.
#pragma once

#include "lanes/memory.h"

namespace jax_ops::JAX_OPS_ISA {

template <IntegerVector V>
V scale_total(V total, V c, V alpha, V beta) {
  return alpha * total + beta * c;
}

// Adding -0 changes nothing, not even the sign of a zero.
template <FloatVector V>
V scale_total(V total, V c, V alpha, V beta) {
  return fma(alpha, total, select(beta == 0, -0.0, beta * c));
}

// A real scale leaves the parts of z apart, so that an infinite one makes no NaN of the other.
template <class V>
Complex<V> add_scaled(Complex<V> scale, Complex<V> z, Complex<V> sum) {
  sum = select(scale.im == 0, sum, {fma(-scale.im, z.im, sum.re), fma(scale.im, z.re, sum.im)});
  return {fma(scale.re, z.re, sum.re), fma(scale.re, z.im, sum.im)};
}

template <class V>
Complex<V> scale_total(Complex<V> total, Complex<V> c, Complex<V> alpha, Complex<V> beta) {
  const Complex<V> nothing = {-0.0, -0.0};
  return add_scaled(alpha, total,
                    select((beta.re == 0) & (beta.im == 0), nothing, add_scaled(beta, c, nothing)));
}

}  // namespace jax_ops::JAX_OPS_ISA
