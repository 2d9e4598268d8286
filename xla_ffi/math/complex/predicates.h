// Comparing and classifying complex numbers. As in NumPy, one can be both infinite and NaN.
#pragma once

#include "math/predicates/classify.h"
#include "math/predicates/compare.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
typename V::Truth equal(Complex<V> z, Complex<V> w) {
  return (z.re == w.re) & (z.im == w.im);
}
template <class V>
typename V::Truth not_equal(Complex<V> z, Complex<V> w) {
  return ~equal(z, w);
}

template <class V>
typename V::Truth isnan(Complex<V> z) {
  return isnan(z.re) | isnan(z.im);
}
template <class V>
typename V::Truth isinf(Complex<V> z) {
  return isinf(z.re) | isinf(z.im);
}
template <class V>
typename V::Truth isfinite(Complex<V> z) {
  return isfinite(z.re) & isfinite(z.im);
}
template <class V>
typename V::Truth is_zero(Complex<V> z) {
  return (z.re == 0.0) & (z.im == 0.0);
}

}  // namespace jax_ops::JAX_OPS_ISA
