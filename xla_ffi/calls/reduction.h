// A reduction, decoded and checked against its buffers. Backends may trust all of it except the
// segment ids, which are data.
#pragma once

#include <optional>
#include <span>

#include "calls/elementwise.h"
#include "calls/real_view.h"
#include "math/common/partial_sums.h"

namespace jax_ops {

// Term j of output i lies at the sum of the offsets of i in `kept` and of j in `reduced`.
//
// For example, summing a dense (2, 3, 4) array over axis 1 keeps extents (2, 4) with strides
// (12, 1), and reduces an extent of 3 with stride 4. Output 5 is at position (1, 1), so its terms
// lie at 13, 17 and 21. Offsets count real numbers: see calls/real_view.h.
struct Reduction {
  ReduceOp op;
  ReduceTypes types;
  Elements input;
  std::byte* output;
  Loop kept, reduced;  // Each has one layout.

  // If given, term j counts only for segment ids[j], and each segment has `kept.size` outputs.
  std::optional<Array> ids = {};
  int64_t segment_count = 1;

  // If given, the terms are computed by this call, and `input` has no data. The call has no output
  // array, and `kept` and `reduced` describe the dense one that it would have.
  std::optional<ElementwiseCall> map = {};

  // In any other form, the outputs are partial sums: see calls/partial_sum.h.
  SumForm form = SumForm::kRounded;

  int64_t output_count() const { return segment_count * kept.size; }
  int output_bytes() const {
    return form == SumForm::kRounded ? size_of(types.result) : sizeof(int32_t) * words_of(form);
  }
  double step_count() const;

  // Whether an output's terms lie closer together than neighbouring outputs' do.
  bool has_nearer_terms() const;
};

// The inputs are the array and the extents. The extents are an empty array whose axes after the
// first are those to reduce, which lets XLA carry lengths that an attribute must not hold. The
// words are the version, the op, and a layout over the output's axes and then the reduced ones.
Reduction decode_reduction(const EncodedCall& encoded);

// The inputs are those of a program, and then the extents. The words are those of an elementwise
// call with one output, over the output's axes and then the reduced ones, and last the op.
Reduction decode_map_reduce(const EncodedCall& encoded);

// The inputs are the array and the ids. The words are the version, and a layout over the axes of
// the ids and then those of one segment.
Reduction decode_segment_sum(const EncodedCall& encoded);

// These read a call with two inputs from its layout on.
Reduction read_reduction(Reader& reader, ReduceOp op, std::span<const Array> inputs,
                         const Array& output);
Reduction read_segment_sum(Reader& reader, std::span<const Array> inputs, const Array& output);

void rebind(Reduction& reduction, const EncodedCall& encoded);

}  // namespace jax_ops
