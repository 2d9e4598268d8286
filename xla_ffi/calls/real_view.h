// How the decoders of reductions and scans see their input: as a strided view of real numbers.
//
// Sums treat the two parts of a complex number alike, so the parts become one more axis. A dense
// complex64 array of shape (2, 3) is a float32 view with extents (2, 3, 2) and strides (6, 2, 1).
#pragma once

#include <span>
#include <vector>

#include "calls/encoded_call.h"
#include "calls/layout.h"
#include "core/reduce_op.h"

namespace jax_ops {

using Shape = std::span<const int64_t>;

// The buffer that is read. Its size counts real numbers.
struct Elements {
  std::byte* data;
  int64_t size;
};

struct StridedAxis {
  int64_t extent, stride;
};
using StridedAxes = std::vector<StridedAxis>;  // From the outermost inwards.

struct RealView {
  Elements array;
  int64_t offset;
  StridedAxes axes;
};

// The dtype of the parts of a complex dtype. A real dtype is its own.
DType part_of(DType dtype);

// Kernels work on 32 bits or more, so they take a shorter dtype as float32 or int32.
DType working_dtype(DType dtype);

// Concatenates two shapes, and refuses a result that is too large to index.
std::vector<int64_t> join_shapes(Shape first_axes, Shape last_axes);

// Reads the layout of `input` over `shape`.
Layout read_input(Reader& reader, const Array& input, Shape shape);

// If the output is complex, the view's last axis is over the two parts. Otherwise a complex input
// gives its real parts alone.
RealView make_view(const Array& input, const Layout& layout, Shape shape, const Array& output);

// Reads the last words of a call, which are the layout of its one input over the joined shapes.
RealView read_view(Reader& reader, const Array& input, Shape first_axes, Shape last_axes,
                   const Array& output);

// Removes `count` axes from position `begin` on, and returns them.
StridedAxes take_axes(StridedAxes& axes, size_t begin, size_t count);

// Makes a loop with one layout.
Loop loop_over(const StridedAxes& axes, int64_t offset = 0);

}  // namespace jax_ops
