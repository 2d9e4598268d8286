#include "cpu/reduce/scatter/accumulators.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/memory/packet.h"
#include "cpu/memory/pages.h"
#include "cpu/reduce/finish.h"
#include "cpu/runtime/per_isa.h"
#include "cpu/runtime/scratch.h"
#include "math/common/sum_estimate.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ScatterTable, scatter_table)
}

namespace jax_ops::cpu {
namespace {

using baseline::SumEstimate;

constexpr int64_t kMostCachedBytes = 256 << 10;

bool is_negative_zero(double x) { return std::bit_cast<uint64_t>(x) == uint64_t{1} << 63; }

void fill_with_negative_zeros(double* to, int64_t count) {
  constexpr double kLine[8] = {-0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0};
  for (; count >= 8; count -= 8, to += 8) std::memcpy(to, kLine, sizeof kLine);
  std::fill_n(to, count, -0.0);
}

std::unique_ptr<double[]> negative_zeros(int64_t count) {
  std::unique_ptr<double[]> values(new double[count]);
  prefer_huge_pages_in(reinterpret_cast<std::byte*>(values.get()), count * sizeof(double));
  fill_with_negative_zeros(values.get(), count);
  return values;
}

template <class Term, class Id>
ScatterKernel<Term, Id> choose_kernel() {
  const ScatterKernels<Term>* kernels;
  if constexpr (kSame<Term, float>) kernels = &scatter_table().float32;
  if constexpr (kSame<Term, double>) kernels = &scatter_table().float64;
  if constexpr (kSame<Id, int32_t>) return kernels->by_int32;
  if constexpr (kSame<Id, int64_t>) return kernels->by_int64;
  if constexpr (kSame<Id, uint16_t>) return kernels->by_uint16;
}

// Totals on their way to the output.
struct Batch {
  Totals totals;
  Results results;

  void set(int index, double hi, double lo, double error) {
    auto& [his, los, errors] = totals.planes;
    // An error of -0 makes a sum of -0 into +0, and any other changes nothing.
    his[index] = hi + std::copysign(0.0, -error);
    los[index] = lo, errors[index] = error;
  }

  // Rounds the first `count` totals, and lists those that are in doubt.
  std::span<const int> round(ReduceTypes types, int count) {
    return Finisher(ReduceOp::kSum, types, 1).finish(totals, count, results);
  }
};

}  // namespace

template <class Term>
SegmentAccumulators<Term>::SegmentAccumulators(int64_t segment_count, int width)
    : segment_count_(segment_count), width_(width), sums_(negative_zeros(size() * kLevels)) {}

template <class Term>
double* SegmentAccumulators<Term>::errors() {
  if (!errors_) errors_ = negative_zeros(size());
  return errors_.get();
}

template <class Term>
void SegmentAccumulators<Term>::clear() {
  fill_with_negative_zeros(sums_.get(), size() * kLevels);
  if (errors_) fill_with_negative_zeros(errors_.get(), size());
}

template <class Term>
template <class Id>
void SegmentAccumulators<Term>::add(const Term* terms, const Id* ids, int64_t count) {
  const ScatterKernel<Term, Id> kernel = choose_kernel<Term, Id>();
  const int width = width_, rows_at_once = kScatterChunk / width;
  const ScatterTarget target{sums_.get(), uint64_t(segment_count_), width,
                             size() * kBytesPerOutput <= kMostCachedBytes};
  Losses losses;
  for (int64_t begin = 0; begin < count; begin += rows_at_once) {
    const int rows = std::min<int64_t>(rows_at_once, count - begin);
    if (!kernel(terms + begin * width, ids + begin, ids + count, rows, target, losses)) continue;
    double* const all_errors = errors();
    for (int i = 0; i < rows; ++i) {
      double* const row = all_errors + std::min<uint64_t>(ids[begin + i], segment_count_) * width;
      for (int column = 0; column < width; ++column) {
        row[column] += std::abs(losses.of_term[i * width + column]);
      }
    }
  }
}

template <class Term>
void SegmentAccumulators<Term>::merge(const SegmentAccumulators& other) {
  for (int64_t segment = 0; segment < segment_count_; ++segment) {
    double* const own = sums_of(segment);
    const double* const theirs = other.sums_of(segment);
    for (int column = 0; column < width_; ++column) {
      const auto estimate = [&](const double* sums) {
        return SumEstimate{sums[column], kLevels == 2 ? sums[width_ + column] : 0.0, 0.0};
      };
      const SumEstimate sum = estimate(own) + estimate(theirs);
      own[column] = sum.hi.reg;
      if (kLevels == 2) own[width_ + column] = sum.lo.reg;
      const double loss = kLevels == 2 ? sum.error.reg : sum.error.reg + std::abs(sum.lo.reg);
      const int64_t output = segment * width_ + column;
      if (loss != 0) errors()[output] += loss;
      if (other.errors_) errors()[output] += other.errors_[output];
    }
  }
}

template <class Term>
void SegmentAccumulators<Term>::round_all(const Reduction& call, int64_t first, int64_t count,
                                          std::vector<int64_t>& in_doubt) const {
  Batch& batch = thread_scratch<Batch>();
  const int width = width_, rows_at_once = kTileWidth / width;
  const int64_t row_bytes = width * size_of(call.types.result);
  for (int64_t begin = 0; begin < count; begin += rows_at_once) {
    const int rows = std::min<int64_t>(rows_at_once, count - begin);
    const double* const sums = sums_of(begin);
    const double* const errors = errors_ ? errors_.get() + begin * width : nullptr;
    const auto set = [&](int index, double hi, double lo) {
      errors ? batch.set(index, hi, lo, errors[index]) : batch.set(index, hi, lo, -0.0);
    };
    if (kLevels == 1 || width == 1) {
      for (int i = 0; i < rows * width; ++i) {
        set(i, sums[i * kLevels], kLevels == 2 ? sums[2 * i + 1] : 0.0);
      }
    } else {
      for (int start = 0; start < rows * width; start += width) {
        for (int i = start; i < start + width; ++i)
          set(i, sums[start + i], sums[start + i + width]);
      }
    }
    for (const int doubt : batch.round(call.types, rows * width)) {
      const int64_t segment = first + begin + doubt / width;
      if (in_doubt.empty() || in_doubt.back() != segment) in_doubt.push_back(segment);
    }
    std::memcpy(call.output + (first + begin) * row_bytes, batch.results.values, rows * row_bytes);
  }
}

template <class Term>
void SegmentAccumulators<Term>::round_and_clear(const Reduction& call, int64_t first,
                                                std::span<const uint16_t> ids,
                                                std::vector<int64_t>& in_doubt) {
  Batch& batch = thread_scratch<Batch>();
  const int width = width_, rows_at_once = kTileWidth / width;
  for (auto id = ids.begin(); id != ids.end();) {
    uint16_t taken[kTileWidth];
    int rows = 0;
    for (; id != ids.end() && rows < rows_at_once; ++id) {
      double* const sums = sums_of(*id);
      double* const errors = errors_ ? errors_.get() + *id * width : nullptr;
      const bool is_clear = is_negative_zero(*sums) && (!errors || is_negative_zero(*errors));
      if (is_clear) continue;  // This id has come before.
      for (int column = 0; column < width; ++column) {
        batch.set(rows * width + column, std::exchange(sums[column], -0.0),
                  kLevels == 2 ? std::exchange(sums[width + column], -0.0) : 0.0,
                  errors ? std::exchange(errors[column], -0.0) : -0.0);
      }
      taken[rows++] = *id;
    }
    for (const int doubt : batch.round(call.types, rows * width)) {
      const int64_t segment = first + taken[doubt / width];
      if (in_doubt.empty() || in_doubt.back() != segment) in_doubt.push_back(segment);
    }
    with_size(size_of(call.types.result), [&]<int kSize> {
      const std::byte* result = batch.results.values;
      for (const uint16_t segment : std::span(taken, rows)) {
        std::byte* const row = call.output + (first + segment) * width * kSize;
        for (int column = 0; column < width; ++column, result += kSize) {
          std::memcpy(row + column * kSize, result, kSize);
        }
      }
    });
  }
}

template class SegmentAccumulators<float>;
template void SegmentAccumulators<float>::add(const float*, const int32_t*, int64_t);
template void SegmentAccumulators<float>::add(const float*, const int64_t*, int64_t);
template void SegmentAccumulators<float>::add(const float*, const uint16_t*, int64_t);
template class SegmentAccumulators<double>;
template void SegmentAccumulators<double>::add(const double*, const int32_t*, int64_t);
template void SegmentAccumulators<double>::add(const double*, const int64_t*, int64_t);
template void SegmentAccumulators<double>::add(const double*, const uint16_t*, int64_t);

}  // namespace jax_ops::cpu
