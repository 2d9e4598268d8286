// The mth derivative in x of e^-x I_v(x), for sign = 1, or of e^x K_v(x), for sign = -1.
//
// Differentiating is the same as taking sign / 2 times the second difference in v. That cancels by
// a factor of x each time, so for a large x Hankel's series is differentiated instead. Both are in
// float64 for every dtype.
#pragma once

#include "math/bessel_orders/first_kind.h"

namespace jax_ops::JAX_OPS_ISA::any_order {

inline constexpr double kHighestDerivative = 64;

// A sum that notices when cancellation has left too little of it.
struct WatchedSum {
  F64 total = 0.0, size = 0.0;

  // The first infinite term stands.
  void add(Mask64 where, F64 term) {
    const F64 added = select(where & ~isinf(total), term, 0.0);
    total = total + added;
    size = size + abs(added);
  }

  F64 total_or_nan() const { return select(abs(total) >= size * 0x1p-40, total, kNaN); }
};

// For x >= 20 + m and x >= v^2 / 8.
inline F64 derivative_by_series(F64 v, F64 x, F64 m, double sign) {
  const F64 inverse = 1.0 / x;
  WatchedSum sum;
  F64 term = 1.0;
  for (double half = 0.5; any(half < m + 40.0); ++half) {
    sum.add(half < m + 40.0, term);
    const F64 ratio = (half - v) * (half + v) * inverse * (half + m);
    term = term * ratio * (sign / (half * (2 * half + 1)));
    term = select(abs(term) < 0x1p-200, 0.0, term);  // Subnormals would be slow.
  }
  F64 result = sum.total_or_nan() * (sign > 0 ? kBesselIScale : kBesselKScale) / sqrt(x);
  for (double half = 0.5; any(half < m); ++half) {
    result = select(half < m, result * (-half * inverse), result);
  }
  return result;
}

// From first derivatives at the orders around v. The one that is most singular at 0 comes first.
inline F64 derivative_by_differences(F64 v, F64 x, F64 m, double sign) {
  const F64 reach = m - 1.0, offset = v - rint(v);
  F64 weight = 1.0;
  for (double k = 0; any(k < reach); ++k) weight = select(k < reach, weight * (sign / 2), weight);
  WatchedSum sum;
  for (double k = 0; any(k <= 2.0 * reach); ++k) {
    const F64 slope = sign > 0 ? scaled_i(v + (k - reach), offset, x, true, kEffort<F64>)
                               : scaled_k(abs(v) - (k - reach), x, true, kEffort<F64>);
    sum.add(k <= 2.0 * reach, weight * slope);
    weight = weight * (k - 2.0 * reach) / (k + 1);
  }
  return sum.total_or_nan();
}

JAX_OPS_RARE F64 higher_derivative(F64 v, F64 x, F64 m, double sign) {
  const Mask64 valid =
      (m >= 1.0) & (m <= kHighestDerivative) & (m == rint(m)) & (abs(v) <= kLargestOrder);
  const Mask64 large = valid & (x >= m + 20.0) & (x >= 0.125 * v * v), small = valid & ~large;
  F64 result = kNaN;
  if (any(large)) {
    result = select(large, derivative_by_series(v, x, select(large, m, 1.0), sign), result);
  }
  if (any(small)) {
    result = select(small, derivative_by_differences(v, x, select(small, m, 1.0), sign), result);
  }
  return result;
}

}  // namespace jax_ops::JAX_OPS_ISA::any_order
