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

// Drops the terms whose ids are out of range.
Segments sort_into_segments(const Reduction& reduction);

}  // namespace jax_ops::cpu
