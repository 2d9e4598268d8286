// Copies strided elements into a contiguous block.
#pragma once

#include "calls/layout.h"

namespace jax_ops::cpu {

// Consecutive elements of a loop.
struct Run {
  int64_t begin, count;
};

// Returns where an element of the loop lies in its array.
inline int64_t offset_of(const Loop& loop, const Layout& layout, int64_t index) {
  int64_t offset = layout.offset;
  for (int axis = 0; axis < loop.rank - 1; index /= loop.extents[axis++]) {
    offset += index % loop.extents[axis] * layout.strides[axis];
  }
  return offset + index * layout.strides[loop.rank - 1];
}

// Copies one run of the elements that the loop reads from `array`.
void gather(const Array& array, const Loop& loop, const Layout& layout, Run run, std::byte* to);

// Copies several runs, and lays them end to end.
void gather(const Array& array, const Loop& loop, const Layout& layout, std::span<const Run> runs,
            std::byte* to);

// Writes `count` copies of one element.
void fill(const std::byte* element, int size, int64_t count, std::byte* to);

}  // namespace jax_ops::cpu
