// The calls of a float sum whose terms lie on several devices. Each device makes partial sums of
// its own terms, and then those of all are merged. math/common/partial_sums.h has their forms.
#pragma once

#include "calls/reduction.h"

namespace jax_ops {

// These take the inputs of a sum and of a segment sum. The words are the version, the form, and the
// layout. The output is int32, with a further axis for the words of one partial sum, or of two if
// the terms are complex and both parts are wanted.
Reduction decode_partial_sum(const EncodedCall& encoded);
Reduction decode_partial_segment_sum(const EncodedCall& encoded);

// Real number p of output i comes from partial sums (i * shards + s) * parts + p, for each shard s.
struct MergeSums {
  SumForm form;
  bool may_overflow;  // Whether the terms were float64, so that an infinite total is in doubt.
  DType result;       // Of a real number.
  int64_t count, shards, parts;
  int64_t divisor;
  const std::byte* partials;
  std::byte *values, *doubts;

  double step_count() const { return double(count) * shards * words_of(form); }
};

// The inputs are the partial sums, and an empty array of shape (0, divisor). The outputs are the
// rounded values, and bools that say which of them are in doubt. The partial sums have the axes of
// the outputs, one for the shards, and one for the words. Exact ones must have been added up, so
// they count as one shard. The words are the version, the form, and `may_overflow`.
MergeSums decode_merge_sums(const EncodedCall& encoded);
void rebind(MergeSums& merge, const EncodedCall& encoded);

}  // namespace jax_ops
