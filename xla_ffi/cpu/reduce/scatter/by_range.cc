#include "cpu/reduce/scatter/by_range.h"

#include <bit>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "cpu/memory/pages.h"
#include "cpu/reduce/scatter/accumulators.h"
#include "cpu/reduce/scatter/row_reader.h"

namespace jax_ops::cpu {
namespace {

// A segment's position in its range.
using LocalId = uint16_t;

// The accumulators of a range take up to this much, so that they stay in L2.
constexpr int64_t kRangeBytes = 256 << 10;

// Grouping writes to every range at once, so ranges grow, within a limit, to keep them this few.
constexpr int64_t kRangesWanted = 256;
constexpr int64_t kLargestRangeBytes = 2 << 20;

// With more segments than this for each row, a range visits only those that have terms.
constexpr int64_t kSparseRatio = 4;

// Less work than this, in terms and outputs, is not worth waking a thread for.
constexpr int64_t kWorkPerTask = 1 << 15;
constexpr int kTasksPerThread = 4;

constexpr int kRowsAtOnce = 256;

template <class T>
std::unique_ptr<T[]> allocate(int64_t count) {
  std::unique_ptr<T[]> values(new T[count]);
  prefer_huge_pages_in(reinterpret_cast<std::byte*>(values.get()), count * sizeof(T));
  return values;
}

// The cache line after this address, which need not be valid.
void prefetch_next_line(const void* address) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) + 64), 1);
}

template <class Term>
class Ranges {
 public:
  Ranges(const Reduction& call, const ThreadPool& pool)
      : call_(call),
        pool_(pool),
        width_(call.kept.size),
        bits_(choose_bits()),
        count_(((call.segment_count - 1) >> bits_) + 1) {
    group_rows();
  }

  // Returns the segments that are in doubt.
  std::vector<int64_t> add_up() const {
    const int64_t work = call_.reduced.size * width_ + call_.output_count();
    const int64_t most_tasks = pool_.size() > 1 ? kTasksPerThread * pool_.size() : 1;
    std::vector<int64_t> in_doubt;
    std::mutex mutex;
    pool_.for_each_range(count_, std::min(work / kWorkPerTask, most_tasks),
                         [&](int64_t begin, int64_t end) {
                           const std::vector<int64_t> found = add_up(begin, end);
                           const std::lock_guard lock(mutex);
                           in_doubt.insert(in_doubt.end(), found.begin(), found.end());
                         });
    return in_doubt;
  }

 private:
  int choose_bits() const {
    const int64_t segment_bytes = width_ * SegmentAccumulators<Term>::kBytesPerOutput;
    const int64_t segments =
        std::clamp(call_.segment_count / kRangesWanted, kRangeBytes / segment_bytes,
                   kLargestRangeBytes / segment_bytes);
    return std::min<int>(std::bit_width(uint64_t(segments)) - 1, 8 * sizeof(LocalId));
  }

  // A counting sort by range. Each thread takes a part of the rows, and has a place of its own in
  // each range.
  void group_rows() {
    const int64_t rows = call_.reduced.size;
    const int64_t parts = std::clamp<int64_t>(rows * width_ / kWorkPerTask, 1, pool_.size());
    const auto first_row = [&](int64_t part) {
      return std::min(ceil_div(rows, parts) * part, rows);
    };

    std::vector<std::vector<int64_t>> places(parts);
    pool_.for_each_range(parts, parts, [&](int64_t part, int64_t) {
      places[part] = with_ids(call_, [&](const auto* ids) {
        return count_rows(ids + first_row(part), ids + first_row(part + 1));
      });
    });
    starts_.resize(count_ + 1);
    int64_t total = 0;
    for (int64_t range = 0; range < count_; ++range) {
      for (std::vector<int64_t>& own : places) total += std::exchange(own[range], total);
      starts_[range + 1] = total;
    }

    ids_ = allocate<LocalId>(total);
    terms_ = allocate<Term>(total * width_);
    const RowReader reader(call_, call_.types);
    pool_.for_each_range(parts, parts, [&](int64_t part, int64_t) {
      reader.read<Term>(first_row(part), first_row(part + 1), [&](auto... rows) {
        width_ == 1 ? copy_rows<1>(rows..., places[part].data())
                    : copy_rows<0>(rows..., places[part].data());
      });
    });
  }

  template <class Id>
  std::vector<int64_t> count_rows(const Id* ids, const Id* end) const {
    std::vector<int64_t> counts(count_);
    const uint64_t segment_count = call_.segment_count;
    for (const int bits = bits_; ids != end; ++ids) {
      if (uint64_t(*ids) < segment_count) ++counts[uint64_t(*ids) >> bits];
    }
    return counts;
  }

  // A kWidth of 0 stands for any.
  template <int kWidth, class Id>
  void copy_rows(const Term* terms, const Id* ids, int count, int64_t* places) const {
    const uint64_t segment_count = call_.segment_count;
    const int bits = bits_, width = kWidth ? kWidth : width_;
    // Finding the places in a loop of their own keeps the copies from waiting for one another.
    for (int begin = 0; begin < count; begin += kRowsAtOnce) {
      const int end = std::min(begin + kRowsAtOnce, count);
      int64_t found[kRowsAtOnce];
      for (int i = begin; i < end; ++i) {
        const uint64_t id = ids[i];
        found[i - begin] = id < segment_count ? places[id >> bits]++ : -1;
      }
      for (int i = begin; i < end; ++i) {
        const int64_t place = found[i - begin];
        if (place < 0) continue;
        Term* const row = &terms_[place * width];
        ids_[place] = ids[i] & ((1 << bits) - 1);
        std::memcpy(row, terms + i * width, width * sizeof(Term));
        // No hardware prefetcher follows so many streams.
        prefetch_next_line(&ids_[place]), prefetch_next_line(row + width);
      }
    }
  }

  std::vector<int64_t> add_up(int64_t first_range, int64_t end_range) const {
    const int64_t range_size = std::min(int64_t{1} << bits_, call_.segment_count);
    const int64_t row_bytes = width_ * size_of(call_.types.result);
    std::optional<SegmentAccumulators<Term>> sums;  // They are clear between ranges.
    std::vector<int64_t> in_doubt;
    for (int64_t range = first_range; range < end_range; ++range) {
      const int64_t first = range * range_size;
      const int64_t segments = std::min(range_size, call_.segment_count - first);
      const int64_t start = starts_[range], rows = starts_[range + 1] - start;
      const bool is_sparse = rows * kSparseRatio < segments;
      if (is_sparse) std::memset(call_.output + first * row_bytes, 0, segments * row_bytes);
      if (rows == 0) continue;
      if (!sums) sums.emplace(range_size, width_);
      sums->add(&terms_[start * width_], &ids_[start], rows);
      if (is_sparse) {
        sums->round_and_clear(call_, first, {&ids_[start], size_t(rows)}, in_doubt);
      } else {
        sums->round_all(call_, first, segments, in_doubt);
        sums->clear();
      }
    }
    return in_doubt;
  }

  const Reduction& call_;
  const ThreadPool& pool_;
  const int width_;
  const int bits_;  // A range has 2^bits segments.
  const int64_t count_;

  // Range i has the rows from starts_[i] to starts_[i + 1] - 1 of these.
  std::vector<int64_t> starts_;
  std::unique_ptr<LocalId[]> ids_;
  std::unique_ptr<Term[]> terms_;
};

}  // namespace

template <class Term>
std::vector<int64_t> scatter_by_range(const Reduction& call, const ThreadPool& pool) {
  return Ranges<Term>(call, pool).add_up();
}

template std::vector<int64_t> scatter_by_range<float>(const Reduction&, const ThreadPool&);
template std::vector<int64_t> scatter_by_range<double>(const Reduction&, const ThreadPool&);

}  // namespace jax_ops::cpu
