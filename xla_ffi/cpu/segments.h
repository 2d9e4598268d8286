// Sorts the terms of a segment sum by their segments.
#pragma once

#include <memory>
#include <vector>

#include "core/reduction.h"

namespace jax_ops::cpu {

// Segment i has the terms at offsets[starts[i]] to offsets[starts[i + 1] - 1].
struct Segments {
  std::vector<int64_t> starts;
  std::unique_ptr<int64_t[]> offsets;
};

// Calls f with a pointer to the ids, in their own type.
template <class F>
auto with_ids(const Reduction& reduction, F f) {
  const Array& ids = *reduction.ids;
  return ids.dtype == DType::kInt32 ? f(reinterpret_cast<const int32_t*>(ids.data))
                                    : f(reinterpret_cast<const int64_t*>(ids.data));
}

// Drops the terms whose ids are out of range.
Segments sort_into_segments(const Reduction& reduction);

// For each id, its position among `segments`, of which there are under 2^31, or else -1.
std::vector<int32_t> renumber_ids(const Reduction& reduction, std::span<const int64_t> segments);

}  // namespace jax_ops::cpu
