// A dense row-major buffer, as XLA hands it over.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/arithmetic.h"
#include "core/dtype.h"

namespace jax_ops {

inline constexpr int kMaxRank = 32;

struct Array {
  std::byte* data;
  DType dtype;
  std::span<const int64_t> shape;
};

inline int64_t element_count(std::span<const int64_t> shape) {
  uint64_t count = 1;  // It may wrap around on the way to an empty axis.
  for (const int64_t extent : shape) count *= extent;
  return count;
}

}  // namespace jax_ops
