// Sums and maxima that do not depend on the order of their terms.
//
// A term, which is at most 1 in size, is rounded to a multiple of 2^-91. Those are added exactly.
#pragma once

#include "core/row_function.h"
#include "math/common/scaling.h"

namespace jax_ops::JAX_OPS_ISA {

// A whole number, a multiple of 2^-45, and a multiple of 2^-91.
struct Limbs {
  F64 whole, coarse, fine;

  // The same sum, with room for more terms.
  Limbs carried() const {
    return carried_by([](F64 x) { return rint(x); });
  }

  // It depends on the sum alone, and not on how that is spread over the limbs.
  Pair value() const {
    const Limbs unique = carried_by([](F64 x) { return floor(x); });
    return exact_sum(unique.whole, unique.coarse) + unique.fine;
  }

 private:
  template <class Round>
  Limbs carried_by(Round round) const {
    const F64 from_fine = round(fine * 0x1p45) * 0x1p-45;
    const F64 from_coarse = round(coarse + from_fine);
    return {whole + from_coarse, (coarse + from_fine) - from_coarse, fine - from_fine};
  }
};

// The sum of up to kLongestRowRun terms. Each limb starts from a bias that keeps it in one binade,
// so that adding to it rounds to a fixed grid.
class FixedSum {
 public:
  void add(F64 term) {
    const F64 sum = coarse_ + term;
    deposit(sum, term + (coarse_ - sum));
  }

  void add_product(F64 a, F64 b) {
    const F64 sum = fma(a, b, coarse_);
    deposit(sum, fma(a, b, coarse_ - sum));
  }

  Limbs limbs() const { return {0.0, coarse_ - kCoarseBias, fine_ - kFineBias}; }

 private:
  static constexpr double kCoarseBias = 0x1.8p7, kFineBias = 0x1.8p-39;

  // A tie would round to even, and so depend on the earlier terms. In the coarse limb, the rest
  // makes up for that. In the fine one, a product with 1 + 2^-52 has too many bits to be a tie.
  void deposit(F64 coarse, F64 rest) {
    coarse_ = coarse;
    fine_ = fma(rest, 1 + 0x1p-52, fine_);
  }

  F64 coarse_ = kCoarseBias, fine_ = kFineBias;
};

// What a pass has found of some elements: maxima, then plain sums such as counts, then fixed-point
// sums. If kHasRunnerUp, the second maximum is the second greatest of the terms of the first.
template <int kMaxima, int kCounts, int kSums, bool kHasRunnerUp = false>
struct RowTotals {
  static constexpr int kFirstLimb = kMaxima + kCounts, kPlanes = kFirstLimb + 3 * kSums;
  static_assert(kPlanes <= kTotalPlanes);

  F64 planes[kPlanes];

  static RowTotals of_nothing() {
    RowTotals totals;
    JAX_OPS_UNROLL
    for (int k = 0; k < kPlanes; ++k) totals.planes[k] = k < kMaxima ? -kInfinity : 0.0;
    return totals;
  }

  Limbs sum(int index) const {
    const int first = kFirstLimb + 3 * index;
    return {planes[first], planes[first + 1], planes[first + 2]};
  }

  void set_sum(int index, Limbs sum) {
    const int first = kFirstLimb + 3 * index;
    planes[first] = sum.whole, planes[first + 1] = sum.coarse, planes[first + 2] = sum.fine;
  }

  void carry() {
    JAX_OPS_UNROLL
    for (int index = 0; index < kSums; ++index) set_sum(index, sum(index).carried());
  }

  // No maximum may be NaN.
  void merge(const RowTotals& other) {
    if constexpr (kHasRunnerUp) planes[1] = max(planes[1], min(planes[0], other.planes[0]));
    JAX_OPS_UNROLL
    for (int k = 0; k < kPlanes; ++k) {
      planes[k] = k < kMaxima ? max(planes[k], other.planes[k]) : planes[k] + other.planes[k];
    }
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
