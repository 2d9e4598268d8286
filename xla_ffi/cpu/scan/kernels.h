// The SIMD loops of cumulative sums. Like those of reductions, they may touch kOverrun elements
// after each row.
#pragma once

#include "cpu/reduce/kernels.h"

namespace jax_ops::cpu {

// Where a scan has got to. For each of its lines and each level, `carries` has the sum so far in
// the current group of that level.
struct ScanState {
  int64_t position;
  int levels;  // kScanGroup^levels is at least the length of a line.
  void* carries;
};

// Both write `row_count` rows of `length` results, with no gaps.
struct ScanKernels {
  // Each row is a line. One that is longer than a call takes whole groups in each, and comes alone.
  void (*rows)(const void* const* rows, int row_count, int length, ScanState state, void* results);

  // Each column is a line. `carries` has room for `levels` rows.
  void (*columns)(const void* const* rows, int row_count, int length, ScanState state,
                  void* results);
};

struct ScanTable {
  ScanKernels by_dtype[kDTypeCount];
};

}  // namespace jax_ops::cpu
