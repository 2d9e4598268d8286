// A sum known to within a bound, and its rounding wherever the bound leaves no doubt.
#pragma once

#include "lanes/memory.h"
#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {

// The exact sum is within `error` of hi + lo, give or take the roundings of `error` itself. An
// error of 0 means exact. hi is -0 only if every term is. If hi is not finite, neither is the
// error.
struct SumEstimate {
  F64 hi, lo, error;
};

inline SumEstimate operator+(SumEstimate a, SumEstimate b) {
  const Pair high = exact_sum(a.hi, b.hi);
  const Pair low = exact_sum(a.lo, b.lo);
  const Pair middle = exact_sum(low.hi, high.lo);
  return {high.hi, middle.hi, (a.error + b.error) + (abs(low.lo) + abs(middle.lo))};
}

// The remainder of a division by a whole number is exact, even if the quotient underflows. So a
// mean that lies on a rounding boundary is known to.
inline SumEstimate operator/(SumEstimate sum, F64 count) {
  const Pair tidy = exact_sum(sum.hi, sum.lo);
  const F64 hi = select(abs(sum.lo) > 0.0, tidy.hi, sum.hi);
  const F64 first = hi / count;
  const Pair rest = exact_sum(fma(-first, count, hi), tidy.lo);
  const F64 second = rest.hi / count;
  const F64 lost = sum.error + abs(rest.lo) + abs(fma(-second, count, rest.hi));
  return {first, second, select(lost == 0.0, 0.0, lost * (1.0 / count) + 0x1p-1022)};
}

// hi + lo, rounded once.
template <class Result>
Result round_sum(F64 hi, F64 lo) {
  const Mask64 has_tail = abs(lo) > 0.0;
  if constexpr (kSame<Result, F64>) {
    return select(has_tail, hi + lo, hi);
  } else {
    if (any(has_tail)) hi = select(has_tail, to_odd(exact_sum(hi, lo)), hi);
    return round_to<Result>(hi);
  }
}

template <class Result>
struct SumRounding {
  Result value;
  Mask64 in_doubt;
};

// Unless the terms are float64, nothing can overflow, so an infinity or NaN in hi is the answer.
template <class Result>
SumRounding<Result> round_estimate(SumEstimate sum, bool may_overflow) {
  const Mask64 inexact = sum.error != 0.0;
  if (!any(inexact)) return {round_sum<Result>(sum.hi, sum.lo), inexact};

  // The slack also covers the roundings of the error, and of lo plus or minus the slack.
  const F64 slack = select(inexact, 2.0 * sum.error + 0x1p-51 * abs(sum.lo), 0.0);
  const Mask64 finite = isfinite(sum.hi);
  const Result low = round_sum<Result>(sum.hi, select(finite, sum.lo - slack, 0.0));
  const Result high = round_sum<Result>(sum.hi, select(finite, sum.lo + slack, 0.0));
  const Mask64 in_doubt = resize<8>(to_bits(low) != to_bits(high)) | ~isfinite(slack);
  return {low, may_overflow ? in_doubt : in_doubt & finite};
}

}  // namespace jax_ops::JAX_OPS_ISA
