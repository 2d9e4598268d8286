// A dense row-major buffer, as XLA hands it over.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dtype.h"

namespace jax_ops {

inline constexpr int kMaxRank = 32;

struct Array {
  std::byte* data;
  DType dtype;
  std::span<const int64_t> shape;
};

}  // namespace jax_ops
