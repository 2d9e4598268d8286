// The total of an exact product, known to within a bound, and what gemm's scales make of it.
//
// A total is a SumEstimate that is "tidy": lo is at most half an ULP of hi. One that is surely
// infinite or NaN has that in hi, with no error. An error that is not finite says nothing is known.
#pragma once

#include "math/common/product_scaling.h"
#include "math/common/sum_estimate.h"

namespace jax_ops::JAX_OPS_ISA {

// More than all that 2^63 products can lose to underflow, and yet not slow, as a subnormal is.
inline constexpr double kUnderflowError = 0x1p-1000;

inline SumEstimate select(Mask64 mask, SumEstimate yes, SumEstimate no) {
  return {select(mask, yes.hi, no.hi), select(mask, yes.lo, no.lo),
          select(mask, yes.error, no.error)};
}

inline SumEstimate surely(F64 x) { return {x, 0.0, 0.0}; }

// A term to add to a sum. Unless `may_underflow`, the factors are no longer than float32.
inline SumEstimate term_of(F64 a, F64 b, bool may_underflow) {
  if (!may_underflow) return surely(a * b);
  const Pair product = exact_product(a, b);
  const Mask64 underflows = (abs(product.hi) < 0x1p-960) & (a != 0.0) & (b != 0.0);
  return {product.hi, product.lo, select(underflows, kUnderflowError, 0.0)};
}

// Makes a total of a sum of terms. Where none can overflow, an infinity or NaN in hi is the answer.
inline SumEstimate tidied(SumEstimate sum, bool may_overflow) {
  const Pair pair = exact_sum(sum.hi, sum.lo);
  const SumEstimate tidy = {pair.hi, pair.lo, select(isfinite(pair.lo), sum.error, kInfinity)};
  return may_overflow ? tidy : select(isfinite(sum.hi), tidy, surely(sum.hi));
}

// The total of the terms of both.
inline SumEstimate merged(SumEstimate a, SumEstimate b) {
  const F64 special = select(isfinite(a.hi), 0.0, a.hi) + select(isfinite(b.hi), 0.0, b.hi);
  const Mask64 is_special = isfinite(a.error) & isfinite(b.error) & ~isfinite(special);
  return select(is_special, surely(special), tidied(a + b, true));
}

// Those of a real product have imaginary parts of zero.
struct Scales {
  C128 c, alpha, beta;
};

inline F64 part_of(C128 z, int part) { return part == 0 ? z.re : z.im; }

// Part `part` of s z is s.re z[part] + cross_factor(s, part) z[1 - part].
inline F64 cross_factor(C128 scale, int part) { return part == 0 ? -scale.im : scale.im; }

// The scaling, with every finite number but zero replaced by its sign, so that nothing rounds or
// overflows. An infinity or NaN from it is the true result, and a zero has the sign of a true zero.
inline F64 scale_signs(C128 total, const Scales& scales, int part) {
  const auto sign = [](F64 x) { return select(isfinite(x) & (x != 0.0), copysign(1.0, x), x); };
  const auto signs = [&](C128 z) { return C128{sign(z.re), sign(z.im)}; };
  return part_of(
      scale_total(signs(total), signs(scales.c), signs(scales.alpha), signs(scales.beta)), part);
}

// A factor of zero gives zero, whatever the total is.
inline SumEstimate multiple_of(SumEstimate total, F64 factor) {
  SumEstimate sum = term_of(factor, total.hi, true) + term_of(factor, total.lo, true);
  const F64 carried = fma(abs(factor), total.error, kUnderflowError);
  sum.error = sum.error + select(total.error == 0.0, 0.0, carried);
  return select(factor == 0.0, surely(0.0), sum);
}

// One part of alpha total + beta c. The second total of a real product is zero.
inline SumEstimate scaled(const SumEstimate (&totals)[2], int parts, const Scales& scales,
                          int part) {
  const auto addend = [&](F64 factor, int of_c) {
    return select(factor == 0.0, surely(0.0), term_of(factor, part_of(scales.c, of_c), true));
  };
  SumEstimate sum = multiple_of(totals[part], scales.alpha.re) + addend(scales.beta.re, part);
  if (parts == 2) {
    sum = sum + multiple_of(totals[1 - part], cross_factor(scales.alpha, part)) +
          addend(cross_factor(scales.beta, part), 1 - part);
  }
  sum = tidied(sum, true);

  const Mask64 is_bounded = isfinite(totals[0].error + totals[1].error);
  const Mask64 is_zero = (sum.hi == 0.0) & (sum.error == 0.0);
  const F64 ignored = totals[0].hi + totals[1].hi + scales.c.re + scales.c.im;
  if (!any(is_zero | ~(is_bounded & isfinite(sum.error) & isfinite(ignored)))) return sum;

  const auto has_sure_sign = [](SumEstimate x) {
    return (x.error == 0.0) | (abs(x.hi) > 4.0 * x.error);
  };
  const F64 by_signs = scale_signs({totals[0].hi, totals[1].hi}, scales, part);
  const Mask64 is_special = ~isfinite(by_signs);
  const Mask64 needs_signs =
      (is_zero & ~is_special) | ~(isfinite(scales.alpha.re) & isfinite(scales.alpha.im));
  const Mask64 has_signs = has_sure_sign(totals[0]) & has_sure_sign(totals[1]);
  const F64 value = select(is_special | (by_signs == 0.0), by_signs, 0.0);
  sum = select(is_special | is_zero, surely(value), sum);
  sum.error = select(is_bounded & (has_signs | ~needs_signs), sum.error, kInfinity);
  return sum;
}

}  // namespace jax_ops::JAX_OPS_ISA
