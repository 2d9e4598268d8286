// ln z = ln(|z|^2) / 2 + i arg z. Near the unit circle the real part comes from |z|^2 - 1 instead,
// summed so that it does not cancel.
#pragma once

#include "math/common/log_core.h"
#include "math/complex/divide.h"
#include "math/complex/polar.h"
#include "math/exponential/log.h"
#include "math/exponential/log1p.h"

namespace jax_ops::JAX_OPS_ISA {

// ln |z| within 2^-34, given |z|^2 and |z|^2 - 1.
inline F64 log_modulus_estimate(F64 norm, F64 excess) {
  const F64 series = fma(-0.5 * excess, excess, excess);
  return 0.5 * select(abs(excess) < 0x1p-18, series, log_estimate_in_range(norm));
}

// For parts that are float32 values. The real part is wrong where z is zero or not finite.
inline C128 log_estimate(C128 z) {
  const F64 re2 = z.re * z.re, im2 = z.im * z.im;
  return {log_modulus_estimate(re2 + im2, (max(re2, im2) - 1.0) + min(re2, im2)),
          atan2_estimate(z.im, z.re)};
}

// ln |z| where z is zero or not finite, and `result` elsewhere.
template <class V>
V with_special_log_modulus(Complex<V> z, V result) {
  const V size = abs(z.re) + abs(z.im);
  if (any(~isfinite(size) | (size == 0.0))) [[unlikely]] {
    const V finite = select(size == 0.0, -kInfinity, result);
    return select(isinf(z), kInfinity, select(isnan(z), kNaN, finite));
  }
  return result;
}

inline C64 log(C64 z) {
  const C64 result = to_c64(log_estimate(to_c128(z)));
  return {with_special_log_modulus(z, result.re), result.im};
}

// |1 + z|^2 - 1 = x (2 + x) + y^2, where 2 + x needs a pair if x is tiny.
inline C64 log1p(C64 z) {
  const C128 x = to_c128(z), sum = {x.re + 1.0, x.im};
  const Pair factor = ordered_sum(2.0, x.re);
  const F64 excess = fma(x.re, factor.lo, fma(x.re, factor.hi, x.im * x.im));
  const F32 re = round_to<F32>(log_modulus_estimate(squared_modulus(sum), excess));
  return {with_special_log_modulus({z.re + 1.0, z.im}, re),
          round_to<F32>(atan2_estimate(sum.im, sum.re))};
}

// ln |z|, given ln |z f|^2 for the rescaling's factor f.
inline Pair unscaled_log_modulus(Pair log_norm, Rescaling rescaling) {
  const F64 k = rescaling.exponent();
  const Pair sum = ordered_sum(k * -kLn2Short, 0.5 * log_norm.hi);
  return {sum.hi, fma(k, -kLn2Rest, fma(0.5, log_norm.lo, sum.lo))};
}

// ln(1 + e) / 2, for e = |z|^2 + addend under 2^-29. Each pass moves the sum towards the last term
// with no error (Ogita, Rump and Oishi), so three give four times the precision of a float64.
JAX_OPS_RARE F64 log_beside_unit_circle(C128 z, F64 addend) {
  const Pair re2 = exact_product(z.re, z.re), im2 = exact_product(z.im, z.im);
  F64 terms[] = {re2.lo, im2.lo, re2.hi, im2.hi, addend};
  JAX_OPS_KEEP_LOOP
  for (int pass = 0; pass < 3; ++pass) {
    JAX_OPS_UNROLL
    for (int i = 1; i < 5; ++i) {
      const Pair sum = exact_sum(terms[i - 1], terms[i]);
      terms[i] = sum.hi;
      terms[i - 1] = sum.lo;
    }
  }
  const F64 rest = terms[0] + terms[1] + terms[2] + terms[3];
  return 0.5 * (terms[4] + fma(-0.5 * terms[4], terms[4], rest));
}

JAX_OPS_RARE F64 extreme_log_modulus(C128 z) {
  const Rescaling rescaling(z);
  const Pair log_norm = log_pair(squared_modulus_pair(scaled_by(z, rescaling.factor())));
  return with_special_log_modulus(z, unscaled_log_modulus(log_norm, rescaling).rounded());
}

// ln w, where `norm` is |w|^2 within 2^-104 unless that is extreme, and is 1 + |z|^2 + addend.
inline C128 log_given_norm(C128 w, Pair norm, C128 z, F64 addend) {
  F64 re = 0.5 * log_pair(norm).hi;
  const Mask64 extreme = ~((norm.hi > 0x1p-900) & (norm.hi < 0x1p900));
  const Mask64 near = abs(norm.hi - 1.0) < 0x1p-30;
  if (any(extreme | near)) [[unlikely]] {
    if (any(extreme)) re = select(extreme, extreme_log_modulus(w), re);
    if (any(near)) re = select(near, log_beside_unit_circle(z, addend), re);
  }
  return {re, angle(w)};
}

inline C128 log(C128 z) { return log_given_norm(z, squared_modulus_pair(z), z, -1.0); }

inline C128 log1p(C128 z) {
  const Pair sum = exact_sum(1.0, z.re);
  return log_given_norm({sum.hi, z.im}, sum * sum + exact_product(z.im, z.im), z, 2.0 * z.re);
}

template <class V>
Complex<V> log_derivative(Complex<V> z) {
  return reciprocal(z);
}

template <class V>
Complex<V> log1p_derivative(Complex<V> z) {
  return reciprocal(Complex<V>{z.re + 1.0, z.im});
}

}  // namespace jax_ops::JAX_OPS_ISA
