// Keeping intermediate values in range. complex64 is computed in float64, where its products are
// exact and cannot overflow, and is rounded once. complex128 is scaled by powers of two.
#pragma once

#include "math/common/scaling.h"
#include "math/complex/parts.h"
#include "math/complex/predicates.h"

namespace jax_ops::JAX_OPS_ISA {

inline C128 to_c128(C64 z) { return cast<C128>(z); }
inline C64 to_c64(C128 z) { return cast<C64>(z); }

template <C128 (*kWide)(C128)>
JAX_OPS_RARE C64 through_complex128(C64 z) {
  return to_c64(kWide(to_c128(z)));
}

// `quick`, but for the hard lanes, which the complex128 kernel takes.
template <C128 (*kWide)(C128)>
C64 unless_hard(Mask32 hard, C64 z, C64 quick) {
  if (any(hard)) [[unlikely]] {
    return select(hard, through_complex128<kWide>(z), quick);
  }
  return quick;
}

template <class V>
Complex<V> scaled_by(Complex<V> z, decltype(Complex<V>::re) factor) {
  return {z.re * factor, z.im * factor};
}

inline F64 squared_modulus(C128 z) { return fma(z.re, z.re, z.im * z.im); }

// Normalised, and within 2^-104.
inline Pair squared_modulus_pair(C128 z) {
  return exact_product(z.re, z.re) + exact_product(z.im, z.im);
}

// The power of two that brings the larger part of a complex128 between 2^-474 and 2^424, where
// a product of two such and its rounding error are normal. It is 1 for all but extreme values.
struct Rescaling {
  static constexpr int kExponent = 600;
  Mask64 huge, tiny;

  explicit Rescaling(C128 z) {
    const F64 size = max(abs(z.re), abs(z.im));
    huge = size > 0x1p400;
    tiny = size < 0x1p-400;
  }

  // `step` for a tiny value, its reciprocal for a huge one, and otherwise 1.
  F64 power(double step) const { return select(huge, 1 / step, select(tiny, step, 1.0)); }
  F64 factor() const { return power(0x1p600); }
  F64 root_of_factor() const { return power(0x1p300); }
  F64 inverse_root_of_factor() const { return power(0x1p-300); }
  F64 exponent() const { return select(huge, F64(-kExponent), select(tiny, F64(kExponent), 0.0)); }
};

// To take a sign from. That of a NaN differs between machines, so it must not reach a number.
template <FloatVector V>
V zero_if_nan(V x) {
  return select(isnan(x), 0.0, x);
}

// An infinity's direction, with parts of size 0 or 1. In any other value, a NaN part becomes zero.
inline C128 boxed(C128 z) {
  const auto box = [infinite = isinf(z)](F64 part) {
    const F64 number = zero_if_nan(part);
    return copysign(select(isinf(number), 1.0, select(infinite, 0.0, number)), number);
  };
  return {box(z.re), box(z.im)};
}

}  // namespace jax_ops::JAX_OPS_ISA
