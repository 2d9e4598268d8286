// The SIMD loops of reductions. They read and write whole vectors, so every row must be
// followed by kOverrun elements that may be touched.
#pragma once

#include <stdint.h>

#include "core/reduce_op.h"

namespace jax_ops::cpu {

inline constexpr int kOverrun = 16;

// The most outputs that a kernel works on at once.
inline constexpr int kTileWidth = 1024;

// The rows of a segment lie anywhere in memory, so each is fetched this many rows early.
inline constexpr int kRowsAhead = 8;

// A total is the partial result of one output. That of a rounded sum is a SumEstimate, whose hi, lo
// and error have a plane each. Other totals are an array of the working dtype, in the first plane.
struct alignas(64) Totals {
  double planes[3][kTileWidth + 3 * kOverrun / 2];
};

// `rows` and `columns` set `totals`, or combine with them if `resume`.
struct ReduceKernels {
  // Total i is of row i, whose length is at most kLongestRun times `lanes`.
  void (*rows)(const void* const* rows, int row_count, int length, Totals& totals, bool resume);

  // Total i is of element i of each row, of which there are at most kLongestRun.
  void (*columns)(const void* const* rows, int row_count, int length, Totals& totals, bool resume);

  // Total i is of row i, where the rows have 2 or 4 terms, and no gaps. Their number must be a
  // multiple of kOverrun.
  void (*packed[2])(const void* terms, int row_count, Totals& totals);

  // Combines total `first + i` of `from` into total i of `into`, which may be the same object.
  void (*combine)(Totals& into, const Totals& from, int first, int count);

  // As `columns`, for rows that lie anywhere. The list goes on for kRowsAhead more, which are only
  // prefetched. Extrema have none.
  void (*scattered_columns)(const void* const* rows, int row_count, int length, Totals& totals,
                            bool resume);
};

// Rounds each total over `divisor`. Lists those in doubt, whose results are wrong, and counts them.
using RoundKernel = int (*)(const Totals& totals, int count, double divisor, bool may_overflow,
                            void* results, int* doubts);

// Each array is indexed by the working dtype, except for `round`, which is by the result's.
struct ReduceTable {
  int lanes;
  ReduceKernels rounded_sum[kDTypeCount], wrapping_sum[kDTypeCount];
  ReduceKernels max[kDTypeCount], min[kDTypeCount];
  RoundKernel round[kDTypeCount];
};

}  // namespace jax_ops::cpu
