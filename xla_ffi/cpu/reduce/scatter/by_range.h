// Scatters a float segment sum that has too many outputs to give each an accumulator. The rows are
// first grouped by ranges of segments. One range's accumulators fit in the cache, and are reused
// for the next, so the scratch is a copy of the rows, however many segments there are.
//
// With 2^20 segments of one float32, a range has 2^15 of them. A row with id 100000 is copied to
// range 3, under the local id 1696.
#pragma once

#include <vector>

#include "calls/reduction.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

// This does what `scatter` does. Term is float or double.
template <class Term>
std::vector<int64_t> scatter_by_range(const Reduction& call, const ThreadPool& pool);

}  // namespace jax_ops::cpu
