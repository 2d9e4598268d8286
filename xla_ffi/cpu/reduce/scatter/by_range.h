// Float segment sums of short rows with too many outputs to give each an accumulator. The rows are
// first grouped by ranges of segments. One range's accumulators fit in the cache, and are reused
// for the next, so the scratch is a copy of the rows, however many segments there are.
#pragma once

#include <vector>

#include "calls/reduction.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

// As `scatter`. Term is float or double.
template <class Term>
std::vector<int64_t> scatter_by_range(const Reduction& call, const ThreadPool& pool);

}  // namespace jax_ops::cpu
