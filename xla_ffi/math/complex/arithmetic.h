// Complex sums and products.
#pragma once

#include "math/arithmetic/basic.h"
#include "math/complex/range.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
Complex<V> add(Complex<V> z, Complex<V> w) {
  return {z.re + w.re, z.im + w.im};
}
template <class V>
Complex<V> subtract(Complex<V> z, Complex<V> w) {
  return {z.re - w.re, z.im - w.im};
}
template <class V>
Complex<V> negative(Complex<V> z) {
  return {-z.re, -z.im};
}

// Within sqrt(5) ULP in norm (Brent, Percival and Zimmermann). With no FMA it commutes, and
// z conj(z) is real.
inline C128 plain_product(C128 z, C128 w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

// The same with fewer steps, for parts that are float32 values, whose products are exact.
inline C128 short_product(C128 z, C128 w) {
  return {fma(z.re, w.re, -(z.im * w.im)), fma(z.re, w.im, z.im * w.re)};
}

// Mends the parts that overflowed on the way, and recovers infinities as C's Annex G does.
JAX_OPS_RARE C128 careful_product(C128 z, C128 w) {
  const C128 plain = plain_product(z, w);
  const C128 shrunk = plain_product(scaled_by(z, 0x1p-520), scaled_by(w, 0x1p-520));
  const C128 regrown = scaled_by(scaled_by(shrunk, 0x1p520), 0x1p520);
  const C128 mended = {select(isfinite(plain.re), plain.re, regrown.re),
                       select(isfinite(plain.im), plain.im, regrown.im)};
  const Mask64 lost = isnan(plain.re) & isnan(plain.im) & (isinf(z) | isinf(w));
  const C128 infinite = scaled_by(plain_product(boxed(z), boxed(w)), kInfinity);
  return select(isfinite(z) & isfinite(w), mended, select(lost, infinite, plain));
}

inline C128 multiply(C128 z, C128 w) {
  const C128 product = plain_product(z, w);
  const Mask64 special = ~isfinite(product.re + product.im);
  if (any(special)) [[unlikely]] {
    return select(special, careful_product(z, w), product);
  }
  return product;
}

inline C64 multiply(C64 z, C64 w) {
  const C64 product = to_c64(short_product(to_c128(z), to_c128(w)));
  const Mask32 special = isnan(product.re);
  if (any(special)) [[unlikely]] {
    return select(special, to_c64(careful_product(to_c128(z), to_c128(w))), product);
  }
  return product;
}

// The real part is factored, so that it does not cancel. The sum is capped, so that a zero
// difference gives zero.
inline C128 square(C128 z) {
  constexpr double kLargest = 0x1.fffffffffffffp1023;
  const F64 x = abs(z.re), y = abs(z.im);
  const C128 result = {(x - y) * min(x + y, kLargest), z.re * z.im * 2.0};
  const Mask64 special = isnan(result.re);
  if (any(special)) [[unlikely]] {
    return select(special, careful_product(z, z), result);
  }
  return result;
}

inline C64 square(C64 z) { return multiply(z, z); }

}  // namespace jax_ops::JAX_OPS_ISA
