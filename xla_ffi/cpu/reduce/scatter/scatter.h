// Segment sums of short rows, for which sorting the ids would cost more than the additions. Each
// term is instead added straight to an accumulator of its output. Only the segments that are left
// in doubt are then sorted and summed again.
#pragma once

#include <vector>

#include "calls/reduction.h"
#include "cpu/reduce/scatter/row_reader.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

// Whether the call is a segment sum that is quicker to scatter than to sort.
bool can_scatter(const Reduction& call);

class Scatter {
 public:
  explicit Scatter(const Reduction& call);

  // Writes every output. Returns the segments whose rounding is in doubt, and may be wrong.
  std::vector<int64_t> run(const ThreadPool& pool) const;

 private:
  const Reduction& call_;
  const RowReader reader_;
};

}  // namespace jax_ops::cpu
