// A number with its derivative. The methods of this family are written once over a type T: an F64
// gives a value, and a Dual gives its derivative in a shape parameter too.
#pragma once

#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA::incomplete {

struct Dual {
  F64 value, slope;
};

// A T with this value, and with this slope if it has one.
template <class T>
T varying(F64 value, [[maybe_unused]] F64 slope) {
  if constexpr (kSame<T, Dual>) {
    return {value, slope};
  } else {
    return value;
  }
}

inline Dual operator-(Dual a) { return {-a.value, -a.slope}; }
inline Dual operator+(Dual a, F64 b) { return {a.value + b, a.slope}; }
inline Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
inline Dual operator*(Dual a, F64 b) { return {a.value * b, a.slope * b}; }
inline Dual operator*(Dual a, Dual b) {
  return {a.value * b.value, fma(a.value, b.slope, a.slope * b.value)};
}

inline F64 inverse(F64 a) { return 1.0 / a; }
inline Dual inverse(Dual a) {
  const F64 u = 1.0 / a.value;
  return {u, -(a.slope * u) * u};
}

inline F64 value_of(F64 a) { return a; }
inline F64 value_of(Dual a) { return a.value; }

inline Dual select(Mask64 mask, Dual yes, Dual no) {
  return {select(mask, yes.value, no.value), select(mask, yes.slope, no.slope)};
}

// Whether a term is over `limit`, or its slope over `limit / scale`. A NaN ends a loop.
inline Mask64 exceeds(F64 term, F64 limit, F64) { return abs(term) > limit; }
inline Mask64 exceeds(Dual term, F64 limit, F64 scale) {
  return either_exceeds(abs(term.value), abs(term.slope) * scale, limit);
}

}  // namespace jax_ops::JAX_OPS_ISA::incomplete
