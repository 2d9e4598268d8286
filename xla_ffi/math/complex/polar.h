// The modulus, the argument and the direction.
#pragma once

#include "math/arithmetic/sign.h"
#include "math/complex/range.h"
#include "math/constants/pi.h"
#include "math/power/hypot.h"
#include "math/trigonometric/atan2.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
V abs(Complex<V> z) {
  return hypot(z.re, z.im);
}

// conj(z) / |z|, whose product with a step has the change in |z| as its real part. Zero at zero.
inline C128 abs_derivative(C128 z) {
  C128 x = scaled_by(z, Rescaling(z).factor());
  if (any(isinf(z))) [[unlikely]] {
    x = select(isinf(z), boxed(z), x);
  }
  const F64 modulus = max(0x1p-600, sqrt(squared_modulus(x)));
  return {x.re / modulus, -x.im / modulus};
}

inline C64 abs_derivative(C64 z) { return to_c64(abs_derivative(to_c128(z))); }

// z / |z|, and 0 at 0. One infinite part gives its own direction, and two give NaN, as in NumPy.
inline C128 sign(C128 z) {
  const C128 direction = {hypot_derivative_x(z.re, z.im), hypot_derivative_x(z.im, z.re)};
  return select(is_zero(z), C128{0.0, 0.0}, direction);
}

inline C64 sign(C64 z) {
  const C128 x = to_c128(z);
  const C64 direction = to_c64(scaled_by(x, 1.0 / sqrt(squared_modulus(x))));
  return unless_hard<sign>(isnan(direction), z, direction);
}

template <FloatVector V>
V angle(V x) {
  return select(isnan(x), x, select(signbit(x), V(kPi.hi), 0.0));
}
template <class V>
V angle(Complex<V> z) {
  return atan2(z.im, z.re);
}

JAX_OPS_OP(304, angle, 1, kCostly);
JAX_OPS_OP(305, abs_derivative, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
