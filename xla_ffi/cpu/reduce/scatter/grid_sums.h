// A quicker way into the accumulators of a segment sum, for segments that have many terms.
//
// Float64 additions are exact while every term is a multiple of some power of two q, and no sum
// passes 2^53 q. So the terms are first added on such a grid, with no look at what was lost. A
// float64 term is cut in two, for a coarse grid and a fine one. The grid is chosen from the size of
// the terms, and lasts for so many rows that moving its sums to the accumulators costs little.
//
// With 2^17 rows under 16, q is 2^-30, and any float32 from 2^-7 up lies on the grid. The few terms
// that do not are handed to the accumulators singly. If there are many, all their rows are.
#pragma once

#include "cpu/reduce/scatter/accumulators.h"

namespace jax_ops::cpu {

// Term is float or double. The caller must be keeping subnormals.
template <class Term>
class GridSums {
 public:
  // Whether so many rows repay a second set of sums.
  static bool suits(int64_t row_count, int64_t segment_count, int width);

  GridSums(SegmentAccumulators<Term>& accumulators, int64_t row_count);

  // Drops the rows whose ids are out of range. Id is int32_t or int64_t.
  template <class Id>
  void add(const Term* terms, const Id* ids, int64_t count);

  // Moves the sums to the accumulators. It must follow the last `add`.
  void flush();

 private:
  static constexpr int kLevels = SegmentAccumulators<Term>::kLevels;

  // Returns false, having added nothing, if the grid does not suit these rows.
  template <class Id>
  bool try_add(const Term* terms, const Id* ids, int rows);
  int64_t size() const { return segment_count_ * width_ * kLevels; }
  bool has_room(double largest, int rows) const;
  void choose_grid(double largest);

  SegmentAccumulators<Term>& accumulators_;
  const int64_t segment_count_;
  const int width_;
  const int64_t most_rows_;  // That one grid takes. It is a power of two.

  // Each output has kLevels adjacent sums, which are -0 until it has a term.
  NegativeZeros sums_;
  Shifters shifters_ = {};
  double limit_ = 0;         // No term is larger, and no sum is over twice as large.
  double reach_ = 0;         // No sum is larger, but for the terms' rounding to the grid.
  int64_t rows_added_ = 0;   // Since the last flush.
  int64_t rows_passed_ = 0;  // Likewise, with those that went straight to the accumulators.
  int chunks_to_skip_ = 0;
};

}  // namespace jax_ops::cpu
