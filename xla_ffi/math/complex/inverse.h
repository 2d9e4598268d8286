// The inverse circular and hyperbolic functions, with the cuts and special values of Annex G.
// Two kernels work on x + iy in the first quadrant, in pairs, and symmetry gives the rest.
// complex64 goes through them too.
#pragma once

#include "math/common/inverse_hyperbolic_core.h"
#include "math/common/mantissa.h"
#include "math/complex/sqrt.h"
#include "math/complex/trigonometric.h"
#include "math/hyperbolic/acosh.h"
#include "math/hyperbolic/asinh.h"
#include "math/hyperbolic/atanh.h"
#include "math/trigonometric/acos.h"
#include "math/trigonometric/asin.h"
#include "math/trigonometric/atan.h"

namespace jax_ops::JAX_OPS_ISA {

// The sizes of the parts, times a `factor` of 2^-halvings that lets them be squared. A huge value
// stays over 2^100, where 1 is lost beside it. An infinity becomes such a value, with a factor of
// 0.
struct FirstQuadrant {
  F64 x, y, factor, halvings;

  static FirstQuadrant of(C128 z) {
    const F64 x = abs(z.re), y = abs(z.im);
    const Mask64 huge = either_exceeds<F64>(x, y, 0x1p400);
    if (!any(huge)) return {x, y, 1.0, 0.0};
    const Mask64 vast = either_exceeds<F64>(x, y, 0x1p700), infinite = isinf(z);
    const F64 factor = select(vast, 0x1p-600, select(huge, F64(0x1p-300), 1.0));
    const C128 sizes =
        select(infinite, scaled_by(boxed({x, y}), 0x1p100), scaled_by(C128{x, y}, factor));
    return {sizes.re, sizes.im, select(infinite, 0.0, factor),
            select(vast, 600.0, select(huge, F64(300.0), 0.0))};
  }
};

// z = sin(u + iv) lies on an ellipse with foci at 1 and -1, and semi-axes cosh v and sinh v. Then
// tan u = x / w, with w = sqrt(cosh^2 v - x^2). This gives asin z, or with `is_cosine` acos z, but
// for the sign of the imaginary part, which it leaves positive.
JAX_OPS_RARE C128 inverse_sine_or_cosine(C128 z, bool is_cosine) {
  auto [x, y, factor, halvings] = FirstQuadrant::of(z);
  const Pair y2 = exact_product(y, y), far = exact_sum(x, 1.0), offset = exact_sum(x, -1.0);
  const Pair near = flip_sign(offset, offset.hi);
  const Pair to_near_focus = select(x == 1.0, Pair(y), sqrt(near * near + y2));
  // The distances to the foci add up to 2 cosh v. This is 2 (cosh v - min(x, 1)), with no
  // subtraction.
  const Pair excess = y2 / (sqrt(far * far + y2) + far) + to_near_focus + near;
  const Pair cosh_v = excess * 0.5 + min(1.0, x);
  // One of w and sinh v follows from that, and their product is y cosh v.
  const Pair first = sqrt(excess * (excess * 0.25 + min(1.0, x)));
  const Pair second = cosh_v / first * y;
  const Mask64 at_focus = excess.hi == 0.0;
  const Pair sinh_v = select(x < 1.0, second, first);
  F64 w = select(x < 1.0, first, second).rounded();
  auto [k, f] = log_argument(cosh_v + sinh_v);
  F64 v = select(sinh_v.hi < kLinearLimit, sinh_v.rounded(),
                 log_reduced(k + halvings, f.hi, f.lo).rounded());
  if (any(at_focus | ~isfinite(z))) [[unlikely]] {
    w = select(at_focus, 0.0, select(z.re == 0.0, 1.0, select(isnan(z), kNaN, w)));
    v = select(at_focus, 0.0, select(isinf(z), kInfinity, select(isnan(z), kNaN, v)));
  }
  const F64 leg = copysign(x, z.re);
  return {atan2(is_cosine ? w : leg, is_cosine ? leg : w), v};
}

// atanh z = ln(1 + 4x / ((1 - x)^2 + y^2)) / 4 + i atan2(2y, 1 - x^2 - y^2) / 2.
JAX_OPS_RARE C128 inverse_hyperbolic_tangent(C128 z) {
  auto [x, y, factor, halvings] = FirstQuadrant::of(z);
  F64 lifted = y, doublings = 0.0;
  // Beside the pole the quotient is 4 / y^2, whose powers of two can go straight to the logarithm.
  const Mask64 beside_pole = (x == 1.0) & (y < 0x1p-200);
  if (any(beside_pole)) [[unlikely]] {
    auto [k, mantissa] = centre(y);
    lifted = select(beside_pole, mantissa * 0x1p-100, y);
    doublings = select(beside_pole, -2.0 * (k + 100.0), 0.0);
  }
  const Pair gap = exact_sum(1.0, -x);
  const Pair quotient = Pair(4.0 * x) / (gap * gap + exact_product(lifted, lifted));
  auto [k, f] = log1p_argument(normalized(quotient));
  F64 re = log_reduced(k + doublings, f.hi, f.lo).rounded() * (0.25 * factor);
  F64 im = 0.5 * atan2(y + y, (-squared_modulus_pair({x, y}) + 1.0).hi);
  if (any(beside_pole | isnan(z))) [[unlikely]] {
    re = select(isnan(z), select(isinf(z) | (z.re == 0.0), F64(0.0), kNaN), re);
    re = select(beside_pole & (y == 0.0), kInfinity, re);
    im = select(isnan(z) & ~isinf(z.im), kNaN, im);
  }
  return {copysign(re, zero_if_nan(z.re)), copysign(im, z.im)};
}

// Swapping the parts is z -> i conj(z), which turns each odd circular function into a hyperbolic
// one.
template <class V>
Complex<V> swapped(Complex<V> z) {
  return {z.im, z.re};
}

template <class V>
Complex<V> asin(Complex<V> z) {
  auto [u, v] = cast<Complex<V>>(inverse_sine_or_cosine(cast<C128>(z), false));
  return {u, copysign(v, zero_if_nan(z.im))};
}
template <class V>
Complex<V> acos(Complex<V> z) {
  auto [u, v] = cast<Complex<V>>(inverse_sine_or_cosine(cast<C128>(z), true));
  return {u, copysign(v, -zero_if_nan(z.im))};
}
template <class V>
Complex<V> asinh(Complex<V> z) {
  return swapped(asin(swapped(z)));
}
template <class V>
Complex<V> acosh(Complex<V> z) {
  auto [u, v] = acos(z);
  return {abs(v), copysign(u, zero_if_nan(z.im))};
}
template <class V>
Complex<V> atanh(Complex<V> z) {
  return cast<Complex<V>>(inverse_hyperbolic_tangent(cast<C128>(z)));
}
template <class V>
Complex<V> atan(Complex<V> z) {
  return swapped(atanh(swapped(z)));
}

// 1 / (sqrt(z) sqrt(w)). As two roots it cannot overflow, and a signed zero picks the side of a
// cut.
JAX_OPS_RARE C128 inverse_of_roots(C128 z, C128 w) {
  C128 factors[] = {z, w};
  JAX_OPS_KEEP_LOOP
  for (C128& factor : factors) factor = rsqrt(factor);
  return plain_product(factors[0], factors[1]);
}

// 1 / ((1 + z) (1 - z)). It is even, so the factor that may be tiny can be the one that comes last.
JAX_OPS_RARE C128 inverse_of_one_minus_square(C128 z) {
  const F64 x = abs(z.re), y = flip_sign(z.im, zero_if_nan(z.re));
  return careful_quotient(reciprocal(C128{1.0 + x, y}), {1.0 - x, -y});
}

template <class V>
Complex<V> asin_derivative(Complex<V> z) {
  auto [x, y] = cast<C128>(z);
  return cast<Complex<V>>(inverse_of_roots({1.0 - x, -y}, {1.0 + x, y}));
}
template <class V>
Complex<V> acos_derivative(Complex<V> z) {
  return negative(asin_derivative(z));
}
template <class V>
Complex<V> asinh_derivative(Complex<V> z) {
  return asin_derivative(times_i(z));
}
template <class V>
Complex<V> acosh_derivative(Complex<V> z) {
  auto [x, y] = cast<C128>(z);
  return cast<Complex<V>>(inverse_of_roots({x - 1.0, y}, {x + 1.0, y}));
}
template <class V>
Complex<V> atanh_derivative(Complex<V> z) {
  return cast<Complex<V>>(inverse_of_one_minus_square(cast<C128>(z)));
}
template <class V>
Complex<V> atan_derivative(Complex<V> z) {
  return atanh_derivative(times_i(z));
}

}  // namespace jax_ops::JAX_OPS_ISA
