// Where each input's elements lie, for a loop over the outputs in row-major order.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "calls/array.h"
#include "calls/reader.h"

namespace jax_ops {

using PerAxis = std::array<int64_t, kMaxRank>;

// In elements.
struct Layout {
  int64_t offset;
  PerAxis strides;
};

// Axes run from the innermost outwards. Those of length 1 are gone, and neighbours that every input
// walks as one are merged; there is at least one, unless `size` is 0.
struct Loop {
  int64_t size;
  int rank;
  PerAxis extents;
  std::vector<Layout> layouts;  // Of each input.

  bool is_contiguous(const Layout& layout) const;

  // The number of elements after which an input repeats: 1 for a scalar, `size` if it never does.
  int64_t period(const Layout& layout) const;
};

// One input's part of `read_loop`, with strides that follow the axes of `shape`. If `empty`,
// nothing will be read, so any bounds will do.
Layout read_layout(Reader& reader, const Array& array, std::span<const int64_t> shape, bool empty);

// Reads for each input: the axis of its array (or -1) and the step that each axis of `shape` moves
// by, then where each axis of its array starts. The call holds no extents or strides, which would
// be wrong on a shard. Throws std::invalid_argument if any element lies outside its array.
Loop read_loop(Reader& reader, std::span<const Array> inputs, std::span<const int64_t> shape);

// From layouts whose strides follow the axes of `shape`.
Loop make_loop(std::span<const int64_t> shape, std::vector<Layout> layouts);

}  // namespace jax_ops
