// What gammaln and its derivatives share. Each is an asymptotic series for large x. Below that, its
// zeros and its pole at 0 are factored out, so that the error is relative for every positive x; the
// rest is a table in float64, and a ratio of short polynomials for the shorter floats. A negative x
// is reflected, on a rare path.
#pragma once

#include "math/common/mantissa.h"
#include "math/common/piecewise.h"
#include "math/common/rounding.h"
#include "math/constants/gamma.h"

namespace jax_ops::JAX_OPS_ISA {

// Below this the pole at 0 is all that counts, and above its inverse the series' first term is.
inline constexpr double kGammaTiny = 0x1p-60;

// Exact. It is NaN for an infinity.
inline F64 offset_from_integer(F64 x) { return x - rint(x); }

// kEstimate where x is positive and finite, and the float64 kernel elsewhere.
template <F64 (*kEstimate)(F64), F64 (*kFloat64)(F64), ShortFloat V>
V estimated_where_positive(V x) {
  const F64 wide = to_f64(x);
  F64 result = kEstimate(wide);
  const Mask64 unusual = outside_positive(wide, FormatOf<F64>::kLeastNormal, kInfinity);
  if (any(unusual)) [[unlikely]] {
    result = select(unusual, second_stage<kFloat64>(wide), result);
  }
  return round_to<V>(result);
}

}  // namespace jax_ops::JAX_OPS_ISA
