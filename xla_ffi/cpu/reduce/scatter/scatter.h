// Segment sums of short rows, which add each term to an accumulator of its output, unsorted.
#pragma once

#include <vector>

#include "calls/reduction.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

// Whether this is a segment sum that would be quicker so.
bool can_scatter(const Reduction& call);

// Writes every output. Returns the segments whose rounding is in doubt, and may be wrong.
std::vector<int64_t> scatter(const Reduction& call, const ThreadPool& pool);

}  // namespace jax_ops::cpu
