// Shortcuts to some reductions: one pass of unscaled sums, with a bound on their error. Where that
// bound settles the rounding, the order-free steps would give the same result, since it covers
// their error too. Elsewhere the value is NaN, and those steps must be taken.
#pragma once

#include "math/rows/passes.h"

namespace jax_ops::JAX_OPS_ISA {

// For short floats. Of the squares, which are exact; the number of runs; and if kCentered, the
// elements and their count.
template <bool kCentered>
struct PlainSums {
  using Totals = RowTotals<0, kCentered ? 4 : 2, 0>;

  struct Run {
    F64 squares = 0.0, sum = 0.0;
    F32 count = 0.0;

    Totals totals() const {
      if constexpr (kCentered) {
        return {{squares, 1.0, sum, to_f64(count)}};
      } else {
        return {{squares, 1.0}};
      }
    }
  };

  template <class Element>
  void add(Run& run, const Element& element) const {
    const F64 x = element.live(element.wide_x, 0.0);
    run.squares = fma(x, x, run.squares);
    run.sum = run.sum + x;
    run.count = run.count + element.live(F32(1.0), 0.0);
  }

  // A term goes through one run, and at most one merge for each run. That many roundings of 2^-53,
  // in each of the squares and the two factors of the squared sum, and a few more, are within this.
  static F64 relative_error(const Totals& totals) {
    return (totals.planes[1] + (kLongestRowRun + 16)) * 0x1p-51;
  }
};

inline F64 if_settled(F64 value, F64 relative_error) {
  const F32 low = round_to<F32>(fma(value, -relative_error, value));
  const F32 high = round_to<F32>(fma(value, relative_error, value));
  return select(low == high, abs(value), kNaN);
}

struct NormEstimate {
  using Previous = PlainSums<false>;

  F64 value;

  static NormEstimate after(Previous, const Previous::Totals& totals, RowOperands) {
    return {if_settled(sqrt(totals.planes[0]), Previous::relative_error(totals))};
  }
};

template <bool kRoot>
struct VarianceEstimate {
  using Previous = PlainSums<true>;

  F64 value;

  static VarianceEstimate after(Previous, const Previous::Totals& totals, RowOperands operands) {
    const F64 count = totals.planes[3], sum = totals.planes[2], squares = count * totals.planes[0];
    const F64 spread = fma(-sum, sum, squares), freedom = count - operands.constant;
    const F64 variance = spread / select(freedom > 0.0, count * freedom, kNaN);
    const F64 cancellation = select(squares == 0.0, 0.0, squares / spread);
    return {if_settled(kRoot ? sqrt(variance) : variance,
                       Previous::relative_error(totals) * cancellation)};
  }
};

// For float64: the sum of the squares as a pair, and the number of runs.
struct CompensatedSquares {
  struct Totals {
    static constexpr int kPlanes = 3;

    F64 planes[kPlanes];

    static Totals of_nothing() { return {{0.0, 0.0, 0.0}}; }

    void merge(const Totals& other) {
      const Pair sum = exact_sum(planes[0], other.planes[0]);
      *this = {{sum.hi, sum.lo + (planes[1] + other.planes[1]), planes[2] + other.planes[2]}};
    }
    void carry() {}
  };

  struct Run {
    F64 hi = 0.0, lo = 0.0;

    Totals totals() const { return {{hi, lo, 1.0}}; }
  };

  // This is `exact_sum`, with a square that is never rounded.
  template <class Element>
  void add(Run& run, const Element& element) const {
    const F64 x = element.live(element.wide_x, 0.0);
    const F64 sum = fma(x, x, run.hi), added = sum - run.hi;
    run.lo = run.lo + (fma(x, x, -added) + (run.hi - (sum - added)));
    run.hi = sum;
  }
};

struct WideNormEstimate {
  using Previous = CompensatedSquares;

  F64 value;

  // The order-free sum is within 2^-84 for each run. Far from underflow, this one is within
  // (2^-52 depth)^2.
  static WideNormEstimate after(Previous, const Previous::Totals& totals, RowOperands) {
    const Pair squares = ordered_sum(totals.planes[0], totals.planes[1]), root = sqrt(squares);
    const F64 depth = totals.planes[2] + kLongestRowRun;
    const F64 error = depth * fma(depth, 0x1p-102, 0x1p-83) * root.hi;
    const F64 low = root.hi + (root.lo - error), high = root.hi + (root.lo + error);
    return {select((low == high) & (squares.hi > 0x1p-900), low, kNaN)};
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
