// The last step of a reduction: it turns the totals of all the terms into results. Like merging, it
// needs no buffers of the call.
//
// The total of a float sum is a wide estimate with a bound on its error. If everything within that
// bound rounds to one value, that value is the result. Otherwise the output is "in doubt": its
// terms must be accumulated again, exactly, and `finish_exactly` then rounds that sum.
#pragma once

#include <span>

#include "cpu/reduce/kernels.h"
#include "cpu/runtime/kernel.h"
#include "math/common/long_accumulator.h"

namespace jax_ops::cpu {

struct alignas(64) Results {
  std::byte values[(kTileWidth + kPadding) * sizeof(double)];  // An array of the result's dtype.
  int doubts[kTileWidth];  // The storage of the list that `finish` returns.
};

// Both arrays must have room for the padding of a Kernel.
void cast_or_copy(const void* from, DType from_dtype, void* to, DType to_dtype, int count);

// The caller must be keeping subnormals.
class Finisher {
 public:
  // A mean is divided by `term_count`, which the other ops ignore.
  Finisher(ReduceOp op, ReduceTypes types, int64_t term_count);

  // Sets the first `count` results, and lists those that are in doubt, whose values may be wrong.
  std::span<const int> finish(const Totals& totals, int count, Results& results) const;

  // Sets result outputs[i] from sums[i], which this spends. It takes up to kPadding outputs.
  void finish_exactly(LongAccumulator* sums, std::span<const int> outputs, Results& results) const;

 private:
  ReduceTypes types_;
  int64_t divisor_;
  RoundKernel round_;  // It is null unless the op is a rounded sum.
};

}  // namespace jax_ops::cpu
