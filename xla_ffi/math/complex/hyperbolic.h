// sinh(x + iy) = sinh x cos y + i cosh x sin y, and cosh(x + iy) = cosh x cos y + i sinh x sin y.
#pragma once

#include "math/complex/exp.h"
#include "math/hyperbolic/cosh.h"
#include "math/hyperbolic/sinh.h"

namespace jax_ops::JAX_OPS_ISA {

// cosh z for a sign of 1, and sinh z for -1. Annex G mends some of its NaNs.
inline C128 hyperbolic_product(C128 z, double sign) {
  const C128 circle = on_circle(sincos(z.im));
  const F64 x = min(kComplexExpLimit, abs(z.re));
  const Scaled sum = exp_sum_scaled(x, 1), difference = exp_sum_scaled(x, -1);
  const F64 cosh = 0.5 * sum.mantissa.rounded();
  const F64 sinh = copysign(0.5 * difference.mantissa.rounded(), z.re);
  return grown(sign < 0 ? C128{sinh, cosh} : C128{cosh, sinh}, circle, sum.exponent, x);
}

inline C128 sinh(C128 z) {
  const C128 result = hyperbolic_product(z, -1);
  const Mask64 lost = isnan(result.re);
  if (any(lost)) [[unlikely]] {
    return {select(lost & ((z.re == 0.0) | isinf(z.re)), z.re, result.re),
            select(lost & (z.im == 0.0), z.im, result.im)};
  }
  return result;
}

inline C128 cosh(C128 z) {
  const C128 result = hyperbolic_product(z, 1);
  const Mask64 lost = isnan(result.re);
  if (any(lost)) [[unlikely]] {
    return {select(lost & isinf(z.re), kInfinity, result.re),
            select(lost & ((z.re == 0.0) | (z.im == 0.0)), 0.0, result.im)};
  }
  return result;
}

// cosh z for a sign of 1, and sinh z for -1, in the lanes that are not hard.
inline C64 hyperbolic_product(C64 z, double sign) {
  auto [sin, cos] = sincos_estimate(to_f64(z.im));
  const F64 x = to_f64(abs(z.re));
  const C64 w = to_c64({ShortExpSum::of(min(kComplexExpShortLimit, x), sign).estimate() * cos,
                        ShortExpSum::of(min(kComplexExpShortLimit, x), -sign).estimate() * sin});
  return sign < 0 ? C64{flip_sign(w.re, z.re), w.im} : C64{w.re, flip_sign(w.im, z.re)};
}

inline C64 sinh(C64 z) {
  return unless_hard<sinh>(is_hard_exponent(z), z, hyperbolic_product(z, -1));
}
inline C64 cosh(C64 z) {
  return unless_hard<cosh>(is_hard_exponent(z), z, hyperbolic_product(z, 1));
}

}  // namespace jax_ops::JAX_OPS_ISA
