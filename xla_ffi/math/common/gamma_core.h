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
template <ShortFloat V, F64 (*kEstimate)(F64), F64 (*kFloat64)(F64)>
auto estimated_where_positive() {
  return Stages([](V x) { return to_f64(x); }, [](F64 x) { return kEstimate(x); },
                [](F64 y, V x) {
                  const Mask32 unusual = outside_positive(to_f32(x), 0x1p-149, kInfinity);
                  if (any(unusual)) [[unlikely]] {
                    y = select(unusual, out_of_line<kFloat64>(to_f64(x)), y);
                  }
                  return round_to<V>(y);
                });
}

}  // namespace jax_ops::JAX_OPS_ISA
