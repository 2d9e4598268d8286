#include "calls/real_view.h"

#include <algorithm>

#include "calls/overlap.h"

namespace jax_ops {

using enum DType;

DType part_of(DType dtype) {
  return dtype == kComplex64 ? kFloat32 : dtype == kComplex128 ? kFloat64 : dtype;
}

DType working_dtype(DType dtype) {
  return size_of(dtype) >= 4 ? dtype : is_float(dtype) ? kFloat32 : kInt32;
}

std::vector<int64_t> join_shapes(Shape first_axes, Shape last_axes) {
  std::vector<int64_t> shape;
  shape.reserve(first_axes.size() + last_axes.size());
  shape.assign(first_axes.begin(), first_axes.end());
  shape.insert(shape.end(), last_axes.begin(), last_axes.end());
  if (shape.size() > kMaxRank) refuse("rank ", shape.size(), " is over the limit of ", kMaxRank);
  int64_t bytes = size_of(kComplex128);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      refuse("the number of elements overflows");
    }
  }
  return shape;
}

Layout read_input(Reader& reader, const Array& input, Shape shape) {
  return read_layout(reader, input, shape, element_count(shape) == 0);
}

RealView make_view(const Array& input, const Layout& layout, Shape shape, const Array& output) {
  if (is_complex(output.dtype) ? !is_complex(input.dtype)
                               : is_complex(input.dtype) && output.dtype == kBool) {
    refuse("there is no kernel from ", name_of(input.dtype), " to ", name_of(output.dtype));
  }
  const int parts = is_complex(input.dtype) ? 2 : 1;
  RealView view{{input.data, element_count(input.shape) * parts}, layout.offset * parts, {}};
  view.axes.reserve(shape.size() + 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    view.axes.push_back({shape[axis], layout.strides[axis] * parts});
  }
  if (is_complex(output.dtype)) view.axes.push_back({2, 1});
  return view;
}

RealView read_view(Reader& reader, const Array& input, Shape first_axes, Shape last_axes,
                   const Array& output) {
  check_arrays("inputs", {&input, 1});
  check_overlap({&input, 1}, {&output, 1});
  const std::vector<int64_t> shape = join_shapes(first_axes, last_axes);
  const Layout layout = read_input(reader, input, shape);
  reader.expect_end();
  return make_view(input, layout, shape, output);
}

StridedAxes take_axes(StridedAxes& axes, size_t begin, size_t count) {
  const StridedAxes taken(axes.begin() + begin, axes.begin() + begin + count);
  axes.erase(axes.begin() + begin, axes.begin() + begin + count);
  return taken;
}

Loop loop_over(const StridedAxes& axes, int64_t offset) {
  PerAxis shape;
  size_t rank = 0;
  Layout layout{offset, {}};
  for (const auto [extent, stride] : axes) {
    if (extent == 1) continue;
    if (rank == kMaxRank) refuse("the rank is over the limit of ", kMaxRank);
    layout.strides[rank] = stride;
    shape[rank++] = extent;
  }
  return make_loop({shape.data(), rank}, {layout});
}

}  // namespace jax_ops
