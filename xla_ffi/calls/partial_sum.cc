#include "calls/partial_sum.h"

#include <algorithm>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

SumForm read_form(Reader& reader) {
  read_version(reader);
  return SumForm(reader.next_within("form", 0, int(SumForm::kExact)));
}

// Returns 1, or 2 for the parts of a complex number.
int count_parts(const Array& partials, SumForm form) {
  const int64_t words = partials.shape.empty() ? 0 : partials.shape.back(), one = words_of(form);
  if (partials.dtype != DType::kInt32 || (words != one && words != 2 * one)) {
    refuse("partial sums must be int32, with a last axis of ", one, " or ", 2 * one);
  }
  return words / one;
}

// `read(reader, output)` reads the rest of the call, as if it gave a float64 or a complex128.
template <class Read>
Reduction decode_partial(const EncodedCall& encoded, Read read) {
  check_counts(encoded, 2, 1);
  Reader reader(encoded.words);
  const SumForm form = read_form(reader);
  const Array& partials = encoded.outputs[0];
  const DType dtype = count_parts(partials, form) == 1 ? DType::kFloat64 : DType::kComplex128;
  check_overlap(encoded.inputs, encoded.outputs);
  Reduction reduction =
      read(reader, Array{partials.data, dtype, partials.shape.first(partials.shape.size() - 1)});
  reduction.form = form;
  return reduction;
}

}  // namespace

Reduction decode_partial_sum(const EncodedCall& encoded) {
  return decode_partial(encoded, [&](Reader& reader, const Array& output) {
    return read_reduction(reader, ReduceOp::kSum, encoded.inputs, output);
  });
}

Reduction decode_partial_segment_sum(const EncodedCall& encoded) {
  return decode_partial(encoded, [&](Reader& reader, const Array& output) {
    return read_segment_sum(reader, encoded.inputs, output);
  });
}

MergeSums decode_merge_sums(const EncodedCall& encoded) {
  check_counts(encoded, 2, 2);
  const Array &partials = encoded.inputs[0], &extents = encoded.inputs[1];
  const Array &values = encoded.outputs[0], &doubts = encoded.outputs[1];
  Reader reader(encoded.words);
  MergeSums merge{};
  merge.form = read_form(reader);
  merge.may_overflow = reader.next_within("flag", 0, 1);
  reader.expect_end();

  merge.parts = count_parts(partials, merge.form);
  merge.result = part_of(values.dtype);
  if (!is_float(merge.result) || is_complex(values.dtype) != (merge.parts == 2)) {
    refuse("these partial sums cannot give ", name_of(values.dtype));
  }
  const size_t rank = values.shape.size();
  if (doubts.dtype != DType::kBool || !std::ranges::equal(doubts.shape, values.shape) ||
      partials.shape.size() != rank + 2 ||
      !std::ranges::equal(partials.shape.first(rank), values.shape)) {
    refuse("the partial sums, the values and the bools of doubt must start with the same axes");
  }
  merge.shards = partials.shape[rank];
  if (merge.shards == 0 || (merge.form == SumForm::kExact && merge.shards > 1)) {
    refuse("there cannot be ", merge.shards, " partial sums of this form for each output");
  }
  if (extents.shape.size() != 2 || extents.shape[0] != 0 || extents.shape[1] == 0) {
    refuse("the last input must have the shape (0, divisor)");
  }
  merge.divisor = extents.shape[1];
  merge.count = element_count(values.shape);
  check_overlap(encoded.inputs, encoded.outputs);
  rebind(merge, encoded);
  return merge;
}

void rebind(MergeSums& merge, const EncodedCall& encoded) {
  merge.partials = encoded.inputs[0].data;
  merge.values = encoded.outputs[0].data;
  merge.doubts = encoded.outputs[1].data;
}

}  // namespace jax_ops
