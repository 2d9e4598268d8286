// Sorts the terms of a segment sum by their segments, so that each can be reduced like a plain sum.
//
// Take 4 segments, rows of 10 elements, and ids [2, 0, 2, 7, 0]. Id 7 is out of range, and segments
// 1 and 3 have no rows. The result is:
//
//   rows    (segment 0, offset 10) (0, 40) (2, 0) (2, 20)
//   starts  0, 2, 4
#pragma once

#include <memory>
#include <vector>

#include "calls/reduction.h"

namespace jax_ops::cpu {

// A row of the input, and the segment that it goes to.
struct SegmentRow {
  uint64_t segment;
  int64_t offset;
};

// Only the segments that have rows are listed, in order. The i-th of them has rows[starts[i]] to
// rows[starts[i + 1] - 1].
struct Segments {
  std::vector<int64_t> starts;
  std::unique_ptr<SegmentRow[]> rows;

  int64_t count() const { return starts.size() - 1; }
  int64_t number(int64_t i) const { return rows[starts[i]].segment; }
};

// Calls f with a pointer to the ids, in their own type.
template <class F>
auto with_ids(const Reduction& reduction, F f) {
  const Array& ids = *reduction.ids;
  return ids.dtype == DType::kInt32 ? f(reinterpret_cast<const int32_t*>(ids.data))
                                    : f(reinterpret_cast<const int64_t*>(ids.data));
}

// Drops the rows whose ids are out of range. Its time and memory depend on the number of ids, and
// hardly on that of the segments.
Segments sort_into_segments(const Reduction& reduction);

// Likewise, but keeps only the rows of these segments, which may repeat and come in any order.
Segments sort_into_segments(const Reduction& reduction, std::span<const int64_t> chosen);

}  // namespace jax_ops::cpu
