// The second step of a reduction: it merges the partial results of the same outputs, which come
// from different terms. It needs no buffers of the call, so the partial results may come from any
// thread or shard. Their order and grouping change no finished result.
#pragma once

#include <span>

#include "cpu/reduce/table.h"
#include "math/common/long_accumulator.h"

namespace jax_ops::cpu {

// Merges the first `count` totals. The caller must be keeping subnormals.
inline void merge(ReduceOp op, ReduceTypes types, Totals& into, const Totals& from, int count) {
  find_reduce_kernels(op, types).combine(into, from, 0, count);
}

// Adds each exact sum of `from` to its counterpart.
inline void merge_exactly(LongAccumulator* into, std::span<LongAccumulator> from) {
  for (LongAccumulator& sum : from) {
    sum.carry();
    (into++)->merge(sum);
  }
}

}  // namespace jax_ops::cpu
