// How each reduction takes in its terms, lane by lane, in any order.
//
// A reducer is the innermost accumulator, which lives in registers. It starts empty, and has:
//
//   add(term)       takes in one term in each lane, up to kLongestRun times
//   merge(reducer)  takes in another reducer, which counts towards the same limit
//   total()         gives a Total, the partial result that may be stored or sent
//   combine(a, b)   merges two Totals, and may be applied any number of times
//   zip(f, a, b)    applies f to each pair of fields, which lets a caller shuffle the lanes
#pragma once

#include "core/reduce_op.h"
#include "math/arithmetic/extrema.h"
#include "math/casts/cast.h"
#include "math/common/sum_estimate.h"

namespace jax_ops::JAX_OPS_ISA {

// What bounds the error of a sum, and tells when there is none: every partial sum is a multiple of
// the last place of the least term.
template <FloatVector V>
struct Sizes {
  V sum = 0.0;
  V least = kInfinity;  // Just under the least that is not zero.

  void add(V x) {
    sum = sum + abs(x);
    least = min(from_bits(to_bits(abs(x)) - 1), least);  // Zero becomes a NaN, which `min` skips.
  }
  void merge(Sizes other) { sum = sum + other.sum, least = min(other.least, least); }
  template <class F>
  static Sizes zip(F f, Sizes a, Sizes b) {
    return {f(a.sum, b.sum), f(a.least, b.least)};
  }
};

// Of float32 terms, in float64.
struct ShortSum {
  using Term = F32;
  using Total = SumEstimate;
  static constexpr double kRoundings = 2 * kLongestRun;  // More than any term meets.

  F64 sum = -0.0;
  Sizes<F32> sizes = {};

  static Term neutral() { return -0.0; }
  void add(Term x) { add(x, to_f64(x)); }
  void add(Term x, F64 widened) { sum = sum + widened, sizes.add(x); }
  void merge(ShortSum other) { sum = sum + other.sum, sizes.merge(other.sizes); }
  Total total() const {
    // float64 has 29 more bits; one is kept back for the roundings of sizes.sum.
    const Mask32 exact = sizes.sum * 0x1p-28 <= sizes.least;
    return {sum, 0.0, to_f64(select(exact, 0.0, sizes.sum)) * (kRoundings * 0x1p-53)};
  }
  static Total combine(Total a, Total b) { return a + b; }
  template <class F>
  static ShortSum zip(F f, ShortSum a, ShortSum b) {
    return {f(a.sum, b.sum), Sizes<F32>::zip(f, a.sizes, b.sizes)};
  }
};

// a - b. Where adders and multipliers are separate units, a sum would leave the multipliers idle.
inline F64 difference(F64 a, F64 b) { return kLanes > 1 ? fma(b, -1.0, a) : a - b; }

// Of float64 terms, or the halves of 64-bit integers: lo adds up the rounding errors of hi.
template <Vector V>
struct LongSum {
  using Term = V;
  using Total = SumEstimate;
  static constexpr double kRoundings = 4 * kLongestRun;  // More than any term meets.

  F64 hi = -0.0, lo = 0.0;
  Sizes<F64> sizes = {};

  static Term neutral() { return -Term(0); }
  void add(Term x) {
    if constexpr (FloatVector<V>) {
      take(x), sizes.add(x);
    } else {
      const Pair halves = to_pair(x);
      take(halves.hi), sizes.add(halves.hi);
      take(halves.lo), sizes.add(halves.lo);
    }
  }
  void merge(LongSum other) { take(other.hi), lo = lo + other.lo, sizes.merge(other.sizes); }
  Total total() const {
    const F64 largest_lo = sizes.sum * (kRoundings * 0x1p-53);
    return {hi, lo, select(largest_lo <= sizes.least, 0.0, largest_lo) * (kRoundings * 0x1p-53)};
  }
  static Total combine(Total a, Total b) { return a + b; }
  template <class F>
  static LongSum zip(F f, LongSum a, LongSum b) {
    return {f(a.hi, b.hi), f(a.lo, b.lo), Sizes<F64>::zip(f, a.sizes, b.sizes)};
  }

  // As exact_sum.
  void take(F64 x) {
    const F64 sum = hi + x, part = difference(sum, hi);
    lo = lo + (difference(hi, difference(sum, part)) + difference(x, part));
    hi = sum;
  }
};

// A wrapping sum, a maximum or a minimum: nothing is rounded.
template <Vector V, ReduceOp kOp>
struct Fold {
  using Term = V;
  using Total = V;

  V value = neutral();

  static Term neutral() {
    using T = typename V::Element;
    if constexpr (kOp == ReduceOp::kSum) {
      return 0;
    } else if constexpr (Float<T>) {
      return kOp == ReduceOp::kMax ? -kInfinity : kInfinity;
    } else {
      constexpr T kLowest = T(uint64_t(Signed<T>) << (8 * sizeof(T) - 1));
      return kOp == ReduceOp::kMax ? kLowest : ~kLowest;
    }
  }
  void add(Term x) { value = combine(value, x); }
  void merge(Fold other) { add(other.value); }
  Total total() const { return value; }
  static Total combine(Total a, Total b) {
    return kOp == ReduceOp::kSum ? a + b : kOp == ReduceOp::kMax ? maximum(a, b) : minimum(a, b);
  }
  template <class F>
  static Fold zip(F f, Fold a, Fold b) {
    return {f(a.value, b.value)};
  }
};

// For a sum or mean that is rounded to a float.
template <Vector V>
using RoundedSum = If<kSame<V, F32>, ShortSum, LongSum<V>>;

}  // namespace jax_ops::JAX_OPS_ISA
