// With t = sqrt((|z| + |x|) / 2), the parts of sqrt(x + iy) have sizes t and |y| / 2t, so nothing
// cancels. The cut is the negative real axis, and the sign of y picks its side.
#pragma once

#include "math/complex/divide.h"
#include "math/power/rsqrt.h"

namespace jax_ops::JAX_OPS_ISA {

// The root of z, from the sizes of its two parts.
template <class V>
Complex<V> arrange_root(Complex<V> z, V larger, V smaller) {
  const auto left = z.re < 0.0;
  return {select(left, smaller, larger), copysign(select(left, larger, smaller), z.im)};
}

template <class V>
Complex<V> with_special_roots(Complex<V> z, Complex<V> root) {
  const auto special = isinf(z);
  if (any(special)) [[unlikely]] {
    const V smaller = select(isinf(z.im), kInfinity, abs(z.im) * 0.0);
    return select(special, arrange_root({z.re, zero_if_nan(z.im)}, V(kInfinity), smaller), root);
  }
  return root;
}

// 2t, for a z whose square is in range.
inline F64 twice_larger_root(C128 z) { return sqrt(2.0 * (sqrt(squared_modulus(z)) + abs(z.re))); }

// Under every nonzero t. Dividing by no less keeps zero on the fast path.
inline constexpr double kLeastRoot = 0x1p-600;

inline C64 sqrt(C64 z) {
  const C128 x = to_c128(z);
  const F64 twice = twice_larger_root(x);
  const C64 sizes = to_c64({0.5 * twice, abs(x.im) / max(kLeastRoot, twice)});
  return with_special_roots(z, arrange_root(z, sizes.re, sizes.im));
}

inline C128 sqrt(C128 z) {
  const Rescaling rescaling(z);
  const F64 twice =
      twice_larger_root(scaled_by(z, rescaling.factor())) * rescaling.inverse_root_of_factor();
  return with_special_roots(z, arrange_root(z, 0.5 * twice, abs(z.im) / max(kLeastRoot, twice)));
}

// 1 / sqrt(z) = conj(sqrt(z)) / |z|, from the sizes of its two parts.
template <class V>
Complex<V> arrange_inverse_root(Complex<V> z, Complex<V> sizes) {
  return with_pole_at_zero({abs(z.re), z.im}, conj(arrange_root(z, sizes.re, sizes.im)));
}

inline C64 rsqrt(C64 z) {
  const C128 x = to_c128(z);
  const F64 modulus = sqrt(squared_modulus(x));
  const F64 sum = modulus + abs(x.re);
  const F64 inverse = 1.0 / (modulus * sqrt(sum + sum));
  return arrange_inverse_root(z, to_c64(scaled_by(C128{sum, abs(x.im)}, inverse)));
}

// With the modulus in one float64, the roundings could add up to over 4 ULP.
inline C128 rsqrt(C128 z) {
  const Rescaling rescaling(z);
  const C128 x = scaled_by(z, rescaling.factor());
  const Pair modulus = sqrt(squared_modulus_pair(x));
  const F64 twice = sqrt(2.0 * (modulus + abs(x.re)).hi);
  const C128 sizes = {0.5 * twice / modulus.rounded(), abs(x.im) / (modulus * twice).rounded()};
  return arrange_inverse_root(z, scaled_by(sizes, rescaling.root_of_factor()));
}

template <class V>
Complex<V> sqrt_derivative(Complex<V> z) {
  return scaled_by(rsqrt(z), 0.5);
}

template <class V>
Complex<V> rsqrt_derivative(Complex<V> z) {
  return divide(scaled_by(rsqrt(z), -0.5), z);
}

}  // namespace jax_ops::JAX_OPS_ISA
