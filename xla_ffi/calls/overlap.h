// Whether the buffers of a call share memory. XLA may hand over slices of one allocation, so two
// buffers can overlap without starting at the same address.
#pragma once

#include <span>

#include "calls/array.h"

namespace jax_ops {

struct ByteRange {
  explicit ByteRange(const Array& array)
      : start(reinterpret_cast<uintptr_t>(array.data)),
        size(uint64_t(element_count(array.shape)) * size_of(array.dtype)) {}

  bool operator==(const ByteRange&) const = default;

  // An empty array may have any address.
  bool overlaps(const ByteRange& other) const {
    if (size == 0 || other.size == 0) return false;
    return other.start - start < size || start - other.start < other.size;
  }

  uint64_t start, size;
};

enum class InPlace { kRefused, kAllowed };

// Throws std::invalid_argument if an output shares a byte with an input or with another output.
// Where `in_place` allows it, an output may lie on exactly the bytes of an input.
void check_overlap(std::span<const Array> inputs, std::span<const Array> outputs,
                   InPlace in_place = InPlace::kRefused);

// Gives the arrays made-up addresses that do not overlap, to plan a call before it has buffers.
void place_apart(std::span<Array> inputs, std::span<Array> outputs);

}  // namespace jax_ops
