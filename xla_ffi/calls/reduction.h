// Reductions and scans, decoded and checked against their buffers. Backends may trust all of it,
// but not the segment ids, which are data.
//
// A complex array becomes a real one, with its two parts as one more axis that is not reduced.
#pragma once

#include <optional>
#include <span>

#include "calls/elementwise.h"
#include "core/reduce_op.h"

namespace jax_ops {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The buffer that is read, in real numbers.
struct Elements {
  std::byte* data;
  int64_t size;
};

// Term j of output i lies at the sum of the offsets of i in `kept` and of j in `reduced`.
struct Reduction {
  ReduceOp op;
  Route route;
  Elements input;
  std::byte* output;
  Loop kept, reduced;  // Each has one layout.

  // If given, term j counts only for segment ids[j], and each segment has `kept.size` outputs.
  std::optional<Array> ids = {};
  int64_t segment_count = 1;

  // If given, the input has no data: it stands for this call's one output, which has no array.
  std::optional<Call> map = {};

  int64_t output_count() const { return segment_count * kept.size; }

  // Whether an output's terms lie closer together than neighbouring outputs' do.
  bool has_nearer_terms() const;
};

// The output is row-major, of shape (outer.size, along.size, inner.size).
struct Scan {
  Route route;
  Elements input;
  std::byte* output;
  Loop outer, along, inner;  // Each has one layout.

  // The fewest levels of groups that span a line, and at least one.
  int levels() const;
};

// Each of these throws std::invalid_argument on any fault.

// `words` are the version, the op, and a layout over the axes of the output and then the reduced
// ones. Those are the axes of `extents`, an empty array, after its first.
Reduction decode_reduction(std::span<const int64_t> words, const Array& input, const Array& extents,
                           const Array& output);

// `words` are an elementwise call of one output, over the axes of `output` and then the reduced
// ones, and then the op. `operands` are the program's inputs, and then the extents.
Reduction decode_map_reduce(std::span<const int64_t> words, std::span<const Array> operands,
                            const Array& output);

// `words` are the version, and a layout over the axes of `ids` and then those of one segment.
Reduction decode_segment_sum(std::span<const int64_t> words, const Array& input, const Array& ids,
                             const Array& output);

// `words` are the version, the axis to sum along, and a layout over the axes of the output.
Scan decode_scan(std::span<const int64_t> words, const Array& input, const Array& output);

}  // namespace jax_ops
