// z / w = z conj(w) / |w|^2.
#pragma once

#include "math/complex/arithmetic.h"

namespace jax_ops::JAX_OPS_ISA {

// Annex G's infinities and zeros, for the lanes in which that formula gives NaN.
JAX_OPS_RARE C128 special_quotient(C128 z, C128 w) {
  const C128 direction = plain_product(boxed(z), conj(boxed(w)));
  const C128 zero = {copysign(0.0, direction.re), copysign(0.0, direction.im)};
  C128 result = {kNaN, kNaN};
  result = select(isfinite(z) & isinf(w), zero, result);
  result = select(isinf(z) & isfinite(w), scaled_by(direction, kInfinity), result);
  return select(is_zero(w), scaled_by(z, copysign(kInfinity, w.re)), result);
}

inline C64 divide(C64 z, C64 w) {
  const C128 x = to_c128(z), y = to_c128(w);
  const C64 quotient = to_c64(scaled_by(short_product(x, conj(y)), 1.0 / squared_modulus(y)));
  const Mask32 special = isnan(quotient.re) & isnan(quotient.im);
  if (any(special)) [[unlikely]] {
    return select(special, to_c64(special_quotient(to_c128(z), to_c128(w))), quotient);
  }
  return quotient;
}

// For rescaled operands. Dividing the remainder too brings the error under 2 ULP in norm.
inline C128 quotient_in_range(C128 z, C128 w) {
  const F64 inverse = 1.0 / plain_product(w, conj(w)).re;
  const C128 first = scaled_by(plain_product(z, conj(w)), inverse);
  const C128 remainder = {fma(first.im, w.im, fma(-first.re, w.re, z.re)),
                          fma(-first.re, w.im, fma(-first.im, w.re, z.im))};
  const C128 excess = plain_product(remainder, conj(w));
  // Adding a zero could change the sign of another.
  return {select(excess.re == 0.0, first.re, fma(excess.re, inverse, first.re)),
          select(excess.im == 0.0, first.im, fma(excess.im, inverse, first.im))};
}

JAX_OPS_RARE C128 careful_quotient(C128 z, C128 w) {
  const Rescaling above(z), below(w);
  const C128 q = quotient_in_range(scaled_by(z, above.factor()), scaled_by(w, below.factor()));
  const U64 k = to_bits(below.exponent() - above.exponent() + kRoundingShift);
  return select(isnan(q), special_quotient(z, w), C128{scale(q.re, k), scale(q.im, k)});
}

inline C128 divide(C128 z, C128 w) {
  const F64 above = abs(z.re) + abs(z.im), below = abs(w.re) + abs(w.im);
  const Mask64 ordinary =
      (above + below < 0x1p400) & (below > 0x1p-400) & ((above > 0x1p-400) | (above == 0.0));
  const C128 quotient = quotient_in_range(z, w);
  if (any(~ordinary)) [[unlikely]] {
    return select(ordinary, quotient, careful_quotient(z, w));
  }
  return quotient;
}

// `result`, for a function that exchanges zero and infinity and reflects directions as 1 / z does.
template <class V>
Complex<V> with_pole_at_zero(Complex<V> z, Complex<V> result) {
  if (any(isnan(result))) [[unlikely]] {
    const Complex<V> zero = {copysign(0.0, zero_if_nan(z.re)), copysign(0.0, -zero_if_nan(z.im))};
    const Complex<V> infinity = {copysign(kInfinity, z.re), -z.im};
    return select(isnan(result) & isinf(z), zero, select(is_zero(z), infinity, result));
  }
  return result;
}

inline C64 reciprocal(C64 z) {
  const C128 x = to_c128(z);
  return with_pole_at_zero(z, to_c64(scaled_by(conj(x), 1.0 / squared_modulus(x))));
}

inline C128 reciprocal(C128 z) {
  const F64 factor = Rescaling(z).factor();
  const C128 x = scaled_by(z, factor);
  const F64 norm = squared_modulus(x);
  return with_pole_at_zero(z, scaled_by(C128{x.re / norm, -x.im / norm}, factor));
}

template <class V>
Complex<V> reciprocal_derivative(Complex<V> z) {
  return negative(square(reciprocal(z)));
}

template <class V>
Complex<V> divide_derivative_y(Complex<V> z, Complex<V> w) {
  return negative(divide(divide(z, w), w));
}

}  // namespace jax_ops::JAX_OPS_ISA
