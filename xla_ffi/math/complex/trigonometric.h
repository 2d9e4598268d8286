// The circular functions are the hyperbolic ones, turned by a right angle. Annex G defines them so.
#pragma once

#include "math/complex/tanh.h"
#include "math/trigonometric/cos.h"
#include "math/trigonometric/sin.h"
#include "math/trigonometric/tan.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
Complex<V> times_i(Complex<V> z) {
  return {-z.im, z.re};
}
template <class V>
Complex<V> over_i(Complex<V> z) {
  return {z.im, -z.re};
}

template <class V>
Complex<V> sin(Complex<V> z) {
  return over_i(sinh(times_i(z)));
}
template <class V>
Complex<V> cos(Complex<V> z) {
  return cosh(times_i(z));
}
template <class V>
Complex<V> tan(Complex<V> z) {
  return over_i(tanh(times_i(z)));
}

template <class V>
Complex<V> tan_derivative(Complex<V> z) {
  return tanh_derivative(times_i(z));
}

}  // namespace jax_ops::JAX_OPS_ISA
