// A layout says where an input's elements lie, for a loop over the outputs in row-major order.
//
// A call encodes it without extents or strides, which would be wrong on a shard. For each axis of
// the loop, two words give the axis of the array that it moves along (or -1, to broadcast) and the
// step. Then one word for each axis of the array gives the index to start at.
//
// For example, let x have shape (4, 6), and read x[1:, ::2].T, whose shape is (3, 3):
//
//   words    1 2    0 1    1 0
//            |      |      start at x[1, 0]
//            |      loop axis 1 moves along array axis 0, by 1
//            loop axis 0 moves along array axis 1, by 2
//
// That decodes to an offset of 6, and to strides of 2 and 6 for the two axes of the loop.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "calls/array.h"
#include "calls/reader.h"

namespace jax_ops {

using PerAxis = std::array<int64_t, kMaxRank>;

// The offset and the strides count elements.
struct Layout {
  int64_t offset;
  PerAxis strides;
};

// The axes of a loop run from the innermost outwards, the reverse of a shape's. Axes of length 1
// are dropped, and neighbours are merged if every input steps through them as through one. At least
// one axis is left, unless `size` is 0.
//
// Adding arrays of shapes (2, 3, 4) and (4,) gives extents (4, 6), with strides (1, 4) for the
// first and (1, 0) for the second. The second has a period of 4.
struct Loop {
  int64_t size;
  int rank;
  PerAxis extents;
  std::vector<Layout> layouts;  // Of each input.

  bool is_contiguous(const Layout& layout) const;

  // The number of elements after which an input repeats: 1 for a scalar, `size` if it never does.
  int64_t period(const Layout& layout) const;
};

// Reads one layout, whose strides follow the axes of `shape`. Throws std::invalid_argument if any
// element lies outside the array. If `empty`, nothing will be read, so any bounds will do.
Layout read_layout(Reader& reader, const Array& array, std::span<const int64_t> shape, bool empty);

// Reads the layout of each input, and makes a loop of them.
Loop read_loop(Reader& reader, std::span<const Array> inputs, std::span<const int64_t> shape);

// Makes a loop from layouts whose strides follow the axes of `shape`.
Loop make_loop(std::span<const int64_t> shape, std::vector<Layout> layouts);

}  // namespace jax_ops
