// Wide accumulators for the outputs of a float segment sum, which take rows in any order.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "calls/reduction.h"
#include "cpu/reduce/scatter/kernels.h"
#include "cpu/reduce/scatter/negative_zeros.h"

namespace jax_ops::cpu {

// A float32 term goes to a float64, and a float64 term to a pair of them. What the additions still
// lose is added up too, so the bound on the error holds for any number of terms, and is 0 for an
// exact sum. Most data loses nothing, so the memory for those bounds is taken on first need.
//
// Term is float or double. The caller must be keeping subnormals.
template <class Term>
class SegmentAccumulators {
 public:
  static constexpr int kLevels = sizeof(Term) / sizeof(float);
  static constexpr int64_t kBytesPerOutput = kLevels * sizeof(double);

  SegmentAccumulators(int64_t segment_count, int width);

  int64_t segment_count() const { return segment_count_; }
  int width() const { return width_; }

  // Drops the rows whose ids are out of range. Id is int32_t, int64_t or uint16_t.
  template <class Id>
  void add(const Term* terms, const Id* ids, int64_t count);

  // Adds a float64 to one output, whatever Term is.
  void add_one(int64_t segment, int column, double term);

  void merge(const SegmentAccumulators& other);
  void clear();

  // Each of these two writes segment i as segment `first + i` of the call, and appends to
  // `in_doubt` the segments that may be wrong.

  // Writes the first `count` segments.
  void round_all(const Reduction& call, int64_t first, int64_t count,
                 std::vector<int64_t>& in_doubt) const;

  // Writes only the segments that `ids` name, and clears those.
  void round_and_clear(const Reduction& call, int64_t first, std::span<const uint16_t> ids,
                       std::vector<int64_t>& in_doubt);

 private:
  int64_t size() const { return (segment_count_ + 1) * width_; }
  double* sums_of(int64_t segment) const { return sums_.data() + segment * width_ * kLevels; }
  double* errors();

  int64_t segment_count_;
  int width_;
  NegativeZeros sums_;  // As ScatterTarget lays them out.

  // Sums start as -0, so that one of negative zeros is -0. But a sum of no terms is +0. To tell
  // them apart, an error starts as -0 too, and becomes +0 or more once its sum has had a term of
  // -0.
  std::optional<NegativeZeros> errors_;
};

}  // namespace jax_ops::cpu
