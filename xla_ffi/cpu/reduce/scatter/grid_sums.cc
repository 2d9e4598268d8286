#include "cpu/reduce/scatter/grid_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/reduce/scatter/table.h"

namespace jax_ops::cpu {
namespace {

// A grid is meant to last for this many rows of each segment. Longer would make it coarser.
constexpr int64_t kRowsPerSegment = 128;

// A flush must be spread over this many rows of each segment.
constexpr int64_t kFewestRowsPerSegment = 16;

constexpr int64_t kFewestRows = 4 * kScatterChunk;
constexpr int64_t kMostBytes = 1 << 20;

// Terms of too many sizes are likely to go on, so a chunk that fails is followed by this many that
// do not try.
constexpr int kChunksToSkip = 31;

// Within these, neither grid overflows or underflows.
constexpr double kSmallest = 0x1p-900, kLargest = 0x1p900;

}  // namespace

template <class Term>
bool GridSums<Term>::suits(int64_t row_count, int64_t segment_count, int width) {
  return row_count >= kFewestRows && segment_count <= row_count / kFewestRowsPerSegment &&
         segment_count * width * SegmentAccumulators<Term>::kBytesPerOutput <= kMostBytes;
}

template <class Term>
GridSums<Term>::GridSums(SegmentAccumulators<Term>& accumulators, int64_t row_count)
    : accumulators_(accumulators),
      segment_count_(accumulators.segment_count()),
      width_(accumulators.width()),
      most_rows_(std::bit_ceil<uint64_t>(
          std::max(std::min(segment_count_ * kRowsPerSegment, row_count), kFewestRows))),
      sums_(size()) {}

template <class Term>
bool GridSums<Term>::has_room(double largest, int rows) const {
  return limit_ > 0 && largest <= limit_ && reach_ + rows * largest <= 2 * limit_ &&
         rows_added_ + rows <= most_rows_;
}

// The coarse grid's step is 2^-51 of the limit, which leaves a bit to spare for its sums. What it
// leaves of a term is at most half a step, so `most_rows_` of those add up to 2^51 fine steps.
template <class Term>
void GridSums<Term>::choose_grid(double largest) {
  limit_ = std::ldexp(double(most_rows_), std::ilogb(std::max(largest, kSmallest)) + 1);
  const double coarse_step = limit_ * 0x1p-51, fine_step = coarse_step * most_rows_ * 0x1p-52;
  shifters_ = {coarse_step * 0x1.8p52, fine_step * 0x1.8p52};
}

template <class Term>
template <class Id>
bool GridSums<Term>::try_add(const Term* terms, const Id* ids, int rows) {
  const ScatterKernels<Term>& kernels = scatter_kernels<Term>();
  const int count = rows * width_;
  GridParts parts;
  kernels.split(terms, count, shifters_, parts);
  const bool is_too_coarse =
      parts.stray_count > kMostStrays && 4 * most_rows_ * parts.largest < limit_;
  if (is_too_coarse || !has_room(parts.largest, rows)) {
    if (parts.largest > kLargest) return false;
    if (rows_added_ > 0) {
      if (rows_passed_ < segment_count_ * kFewestRowsPerSegment) return false;
      flush();
    }
    choose_grid(parts.largest);
    kernels.split(terms, count, shifters_, parts);
  }
  if (parts.stray_count > kMostStrays) return false;

  reach_ += rows * parts.largest;
  rows_added_ += rows;
  if constexpr (kSame<Id, int32_t>) {
    scatter_table().add_by_int32(parts.values, ids, rows, width_ * kLevels, segment_count_,
                                 sums_.data());
  } else {
    scatter_table().add_by_int64(parts.values, ids, rows, width_ * kLevels, segment_count_,
                                 sums_.data());
  }
  for (const int stray : std::span(parts.strays, parts.stray_count)) {
    const uint64_t id = ids[stray / width_];
    if (id < uint64_t(segment_count_)) accumulators_.add_one(id, stray % width_, terms[stray]);
  }
  return true;
}

template <class Term>
template <class Id>
void GridSums<Term>::add(const Term* terms, const Id* ids, int64_t count) {
  const int rows_at_once = kScatterChunk / width_;
  for (int64_t begin = 0; begin < count; begin += rows_at_once) {
    const int rows = std::min<int64_t>(rows_at_once, count - begin);
    const Term* const chunk = terms + begin * width_;
    rows_passed_ += rows;
    if (chunks_to_skip_ > 0) {
      --chunks_to_skip_;
    } else if (try_add(chunk, ids + begin, rows)) {
      continue;
    } else {
      chunks_to_skip_ = kChunksToSkip;
    }
    accumulators_.add(chunk, ids + begin, rows);
  }
}

template <class Term>
void GridSums<Term>::flush() {
  const double* sum = sums_.data();
  for (int64_t segment = 0; segment < segment_count_; ++segment) {
    for (int column = 0; column < width_; ++column) {
      for (int level = 0; level < kLevels; ++level, ++sum) {
        if (!is_negative_zero(*sum)) accumulators_.add_one(segment, column, *sum);
      }
    }
  }
  fill_with_negative_zeros(sums_.data(), size());
  reach_ = 0;
  rows_added_ = rows_passed_ = 0;
}

template class GridSums<float>;
template void GridSums<float>::add(const float*, const int32_t*, int64_t);
template void GridSums<float>::add(const float*, const int64_t*, int64_t);
template class GridSums<double>;
template void GridSums<double>::add(const double*, const int32_t*, int64_t);
template void GridSums<double>::add(const double*, const int64_t*, int64_t);

}  // namespace jax_ops::cpu
