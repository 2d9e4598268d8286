#include "calls/layout.h"

#include <algorithm>

namespace jax_ops {

Layout read_layout(Reader& reader, const Array& array, std::span<const int64_t> shape, bool empty) {
  const int array_rank = static_cast<int>(array.shape.size());
  PerAxis dense;  // The strides of the array itself.
  PerAxis backwards,
      forwards;  // How far the loop gets from its start, along each axis of the array.
  int64_t stride = element_count(array.shape) > 0 ? 1 : 0;  // Those of an empty one could overflow.
  for (int axis = array_rank - 1; axis >= 0; stride *= array.shape[axis--]) {
    dense[axis] = stride;
    backwards[axis] = forwards[axis] = 0;
  }

  Layout layout{};
  for (size_t loop_axis = 0; loop_axis < shape.size(); ++loop_axis) {
    const int axis = reader.next_within("array axis", -1, array_rank - 1);
    const int64_t step = reader.next("step");
    if (axis < 0 || shape[loop_axis] == 1 || empty) continue;
    int64_t& reach = step < 0 ? backwards[axis] : forwards[axis];
    int64_t distance;
    if (__builtin_mul_overflow(step, shape[loop_axis] - 1, &distance) ||
        __builtin_add_overflow(reach, distance, &reach) || reach >= array.shape[axis] ||
        reach <= -array.shape[axis]) {
      refuse(shape[loop_axis], " steps of ", step, " leave an axis of length ", array.shape[axis]);
    }
    layout.strides[loop_axis] = step * dense[axis];
  }
  for (int axis = 0; axis < array_rank; ++axis) {
    const int64_t start = reader.next("start");
    if (empty) continue;
    if (start < -backwards[axis] || start >= array.shape[axis] - forwards[axis]) {
      refuse("a layout that starts at ", start, " leaves an axis of length ", array.shape[axis]);
    }
    layout.offset += start * dense[axis];
  }
  return layout;
}

namespace {

void merge_axes(std::span<const int64_t> shape, Loop& loop) {
  const int shape_rank = static_cast<int>(shape.size());
  for (Layout& layout : loop.layouts) {
    std::reverse(layout.strides.begin(), layout.strides.begin() + shape_rank);
  }
  for (int axis = 0; axis < shape_rank; ++axis) {
    const int64_t extent = shape[shape_rank - 1 - axis];
    if (extent == 1) continue;
    const int inner = loop.rank - 1;
    const auto continues = [&](const Layout& layout) {
      return layout.strides[axis] == layout.strides[inner] * loop.extents[inner];
    };
    if (inner >= 0 && std::ranges::all_of(loop.layouts, continues)) {
      loop.extents[inner] *= extent;
    } else {
      for (Layout& layout : loop.layouts) layout.strides[loop.rank] = layout.strides[axis];
      loop.extents[loop.rank++] = extent;
    }
  }
  if (loop.rank == 0) loop.extents[loop.rank++] = 1;
}

}  // namespace

bool Loop::is_contiguous(const Layout& layout) const {
  int64_t stride = 1;
  for (int axis = 0; axis < rank; stride *= extents[axis++]) {
    if (layout.strides[axis] != stride && extents[axis] > 1) return false;
  }
  return true;
}

int64_t Loop::period(const Layout& layout) const {
  int64_t period = 1, spanned = 1;
  for (int axis = 0; axis < rank; ++axis) {
    spanned *= extents[axis];
    if (layout.strides[axis] != 0) period = spanned;
  }
  return period;
}

Loop read_loop(Reader& reader, std::span<const Array> inputs, std::span<const int64_t> shape) {
  const bool empty = std::ranges::count(shape, 0) > 0;
  std::vector<Layout> layouts;
  layouts.reserve(inputs.size());
  for (const Array& input : inputs) layouts.push_back(read_layout(reader, input, shape, empty));
  return make_loop(shape, std::move(layouts));
}

Loop make_loop(std::span<const int64_t> shape, std::vector<Layout> layouts) {
  Loop loop{0, 0, {}, std::move(layouts)};
  if (std::ranges::count(shape, 0) > 0) return loop;
  loop.size = 1;
  for (const int64_t extent : shape) loop.size *= extent;
  merge_axes(shape, loop);
  return loop;
}

}  // namespace jax_ops
