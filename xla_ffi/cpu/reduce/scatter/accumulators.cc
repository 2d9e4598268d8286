#include "cpu/reduce/scatter/accumulators.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/memory/packet.h"
#include "cpu/reduce/finish.h"
#include "cpu/reduce/scatter/table.h"
#include "cpu/runtime/scratch.h"
#include "math/common/sum_estimate.h"

namespace jax_ops::cpu {
namespace {

using baseline::SumEstimate;

constexpr int64_t kMostCachedBytes = 256 << 10;

template <class Term, class Id>
ScatterKernel<Term, Id> choose_kernel() {
  const ScatterKernels<Term>& kernels = scatter_kernels<Term>();
  if constexpr (kSame<Id, int32_t>) return kernels.by_int32;
  if constexpr (kSame<Id, int64_t>) return kernels.by_int64;
  if constexpr (kSame<Id, uint16_t>) return kernels.by_uint16;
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

  // Sets the first `count` totals from exact sums, each of which has kLevels adjacent parts.
  template <int kLevels>
  void set_exact(const double* sums, int count) {
    typedef double Two __attribute__((vector_size(2 * sizeof(double))));
    auto& [his, los, errors] = totals.planes;
    for (int i = 0; i + 2 <= count; i += 2) {
      Two parts[2] = {};
      std::memcpy(parts, sums + i * kLevels, kLevels * sizeof(Two));
      const Two hi = (kLevels == 2 ? Two{parts[0][0], parts[1][0]} : parts[0]) + 0.0;
      const Two lo = kLevels == 2 ? Two{parts[0][1], parts[1][1]} : Two{};
      std::memcpy(his + i, &hi, sizeof hi);
      std::memcpy(los + i, &lo, sizeof lo);
    }
    std::memset(errors, 0, count * sizeof(double));
    const int last = count - 1;
    set(last, sums[last * kLevels], kLevels == 2 ? sums[2 * last + 1] : 0.0, -0.0);
  }

  // Rounds the first `count` totals, and lists those that are in doubt.
  std::span<const int> round(ReduceTypes types, int count) {
    return Finisher(ReduceOp::kSum, types, 1).finish(totals, count, results);
  }
};

}  // namespace

template <class Term>
SegmentAccumulators<Term>::SegmentAccumulators(int64_t segment_count, int width)
    : segment_count_(segment_count), width_(width), sums_(size() * kLevels) {}

template <class Term>
double* SegmentAccumulators<Term>::errors() {
  if (!errors_) errors_.emplace(size());
  return errors_->data();
}

template <class Term>
void SegmentAccumulators<Term>::clear() {
  fill_with_negative_zeros(sums_.data(), size() * kLevels);
  if (errors_) fill_with_negative_zeros(errors_->data(), size());
}

template <class Term>
template <class Id>
void SegmentAccumulators<Term>::add(const Term* terms, const Id* ids, int64_t count) {
  const ScatterKernel<Term, Id> kernel = choose_kernel<Term, Id>();
  const int width = width_, rows_at_once = kScatterChunk / width;
  const ScatterTarget target{sums_.data(), uint64_t(segment_count_), width,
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
void SegmentAccumulators<Term>::add_one(int64_t segment, int column, double term) {
  double loss = term;
  for (int level = 0; level < kLevels; ++level) {
    double& sum = sums_of(segment)[level * width_ + column];
    const baseline::Pair exact = baseline::exact_sum(sum, loss);
    sum = exact.hi.reg, loss = exact.lo.reg;
  }
  if (loss != 0 || is_negative_zero(term)) errors()[segment * width_ + column] += std::abs(loss);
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
      if (other.errors_) errors()[output] += other.errors_->data()[output];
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
    const double* const errors = errors_ ? errors_->data() + begin * width : nullptr;
    const auto set = [&](int index, double hi, double lo) {
      errors ? batch.set(index, hi, lo, errors[index]) : batch.set(index, hi, lo, -0.0);
    };
    const bool has_adjacent_parts = kLevels == 1 || width == 1;
    if (has_adjacent_parts && !errors) {
      batch.set_exact<kLevels>(sums, rows * width);
    } else if (has_adjacent_parts) {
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
      double* const errors = errors_ ? errors_->data() + *id * width : nullptr;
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
