#include "cpu/reduce/scatter/scatter.h"

#include <cstring>
#include <mutex>

#include "cpu/reduce/scatter/accumulators.h"
#include "cpu/reduce/scatter/by_range.h"
#include "cpu/reduce/scatter/grid_sums.h"

namespace jax_ops::cpu {
namespace {

// Longer rows pay for the sorting of their ids.
constexpr int64_t kLongestFloatRow = 32, kLongestIntegerRow = 128;
static_assert(kLongestFloatRow <= kScatterChunk);

// The most that the accumulators of all threads take together. With more outputs, grouping the rows
// by ranges of segments costs less than the cache misses that it saves.
constexpr int64_t kMostAccumulatorBytes = 16 << 20;

// Grouping uses every thread, so it pays sooner where only one could have accumulators.
constexpr int64_t kMostBytesForOneThread = 6 << 20;

// With more segments than this for each row, most accumulators would be rounded in vain.
constexpr int64_t kMostSegmentsPerRow = 4;

// A thread has accumulators of its own, so it needs this many terms for each, and in all.
constexpr int64_t kTermsPerAccumulator = 8;
constexpr int64_t kTermsPerThread = 1 << 15;

// Integer sums that take more than this are prefetched.
constexpr int64_t kMostCachedBytes = 256 << 10;
constexpr int kIdsAhead = 32;

int64_t thread_count(const Reduction& call, const ThreadPool& pool, int64_t bytes_per_output) {
  const int64_t outputs = call.output_count(), terms = call.reduced.size * call.kept.size;
  if (terms < 2 * kTermsPerThread) return 1;
  // One more set of accumulators takes the sums of the others.
  return std::min({pool.size(), kMostAccumulatorBytes / bytes_per_output / outputs - 1,
                   terms / std::max(outputs * kTermsPerAccumulator, kTermsPerThread)});
}

template <class Term>
void add_rows(const RowReader& reader, int64_t begin, int64_t end,
              SegmentAccumulators<Term>& sums) {
  if (!GridSums<Term>::suits(end - begin, sums.segment_count(), sums.width())) {
    return reader.read<Term>(begin, end, [&](auto... rows) { sums.add(rows...); });
  }
  GridSums<Term> grid(sums, end - begin);
  reader.read<Term>(begin, end, [&](auto... rows) { grid.add(rows...); });
  grid.flush();
}

// Threads take different rows, each with accumulators for all the segments.
template <class Term>
std::vector<int64_t> share_rows(const Reduction& call, const RowReader& reader,
                                const ThreadPool& pool, int64_t threads) {
  const DefaultFloatMode keep_subnormals;
  SegmentAccumulators<Term> merged(call.segment_count, call.kept.size);
  if (threads <= 1) {
    add_rows(reader, 0, call.reduced.size, merged);
  } else {
    std::mutex mutex;
    pool.for_each_range(call.reduced.size, threads, [&](int64_t begin, int64_t end) {
      SegmentAccumulators<Term> sums(call.segment_count, call.kept.size);
      add_rows(reader, begin, end, sums);
      const std::lock_guard lock(mutex);
      merged.merge(sums);
    });
  }
  std::vector<int64_t> in_doubt;
  merged.round_all(call, 0, call.segment_count, in_doubt);
  return in_doubt;
}

template <class Term>
std::vector<int64_t> scatter_floats(const Reduction& call, const RowReader& reader,
                                    const ThreadPool& pool) {
  constexpr int64_t kBytesPerOutput = SegmentAccumulators<Term>::kBytesPerOutput;
  const int64_t threads = thread_count(call, pool, kBytesPerOutput);
  const bool leaves_threads_idle = threads <= 1 && pool.size() > 1;
  const int64_t most_bytes = leaves_threads_idle ? kMostBytesForOneThread : kMostAccumulatorBytes;
  if (call.output_count() > most_bytes / kBytesPerOutput ||
      call.segment_count / kMostSegmentsPerRow > call.reduced.size) {
    return scatter_by_range<Term>(call, pool);
  }
  return share_rows<Term>(call, reader, pool, threads);
}

// These take a scalar or a vector. A sum of bools is whether any is true.
struct Wrapping {
  static auto add(auto sum, auto x) { return sum + x; }
};
struct AnyNonzero {
  static auto add(auto sum, auto x) { return (sum | x) != 0 ? decltype(x){} + 1 : decltype(x){}; }
};

template <class Op, class T>
void add_row(T* sums, const T* terms, int64_t width) {
  typedef T Piece __attribute__((vector_size(16)));
  constexpr int kLength = sizeof(Piece) / sizeof(T);
  int64_t i = 0;
  for (; i + kLength <= width; i += kLength) {
    Piece sum, x;
    std::memcpy(&sum, sums + i, sizeof sum);
    std::memcpy(&x, terms + i, sizeof x);
    sum = Op::add(sum, x);
    std::memcpy(sums + i, &sum, sizeof sum);
  }
  for (; i < width; ++i) sums[i] = Op::add(sums[i], terms[i]);
}

// A kWidth of 0 stands for any.
template <int kWidth, bool kPrefetches, class Op, class T, class Id>
[[gnu::flatten]] void add_integers(const T* terms, const Id* ids, int count, int any_width,
                                   uint64_t segment_count, T* sums) {
  const int width = kWidth ? kWidth : any_width;
  for (int i = 0; i < count; ++i, terms += width) {
    if (kPrefetches && i + kIdsAhead < count && uint64_t(ids[i + kIdsAhead]) < segment_count) {
      __builtin_prefetch(sums + int64_t{ids[i + kIdsAhead]} * width, 1);
    }
    const uint64_t id = ids[i];
    if (id < segment_count) add_row<Op>(sums + id * width, terms, width);
  }
}

// Nothing is rounded, so the output serves as the accumulators.
template <class Op, class T>
void scatter_integers(const Reduction& call, const RowReader& reader, const ThreadPool& pool) {
  const int64_t outputs = call.output_count(), width = call.kept.size;
  const bool is_cached = outputs * int64_t{sizeof(T)} <= kMostCachedBytes;
  const auto add_part = [&](int64_t begin, int64_t end, T* sums) {
    reader.read<T>(begin, end, [&]<class Id>(const T* terms, const Id* ids, int count) {
      const auto add = width > 1   ? add_integers<0, true, Op, T, Id>
                       : is_cached ? add_integers<1, false, Op, T, Id>
                                   : add_integers<1, true, Op, T, Id>;
      add(terms, ids, count, width, call.segment_count, sums);
    });
  };
  T* const output = reinterpret_cast<T*>(call.output);
  std::memset(output, 0, outputs * sizeof(T));
  const int64_t threads = thread_count(call, pool, sizeof(T));
  if (threads <= 1) return add_part(0, call.reduced.size, output);
  std::mutex mutex;
  pool.for_each_range(call.reduced.size, threads, [&](int64_t begin, int64_t end) {
    std::vector<T> sums(outputs);
    add_part(begin, end, sums.data());
    const std::lock_guard lock(mutex);
    add_row<Op>(output, sums.data(), outputs);
  });
}

// Integers are added in the dtype of the result.
ReduceTypes types_to_read(ReduceTypes types) {
  if (!is_float(types.result)) types.working = types.result;
  return types;
}

}  // namespace

bool can_scatter(const Reduction& call) {
  const int64_t longest = is_float(call.types.result) ? kLongestFloatRow : kLongestIntegerRow;
  return call.ids && call.kept.size <= longest &&
         is_float(call.types.working) == is_float(call.types.result) &&
         call.kept.rank + call.reduced.rank <= kMaxRank;
}

Scatter::Scatter(const Reduction& call) : call_(call), reader_(call, types_to_read(call.types)) {}

std::vector<int64_t> Scatter::run(const ThreadPool& pool) const {
  const DType working = call_.types.working, result = call_.types.result;
  if (working == DType::kFloat32) return scatter_floats<float>(call_, reader_, pool);
  if (working == DType::kFloat64) return scatter_floats<double>(call_, reader_, pool);
  const auto add_up = result == DType::kBool ? scatter_integers<AnyNonzero, uint8_t>
                      : size_of(result) == 1 ? scatter_integers<Wrapping, uint8_t>
                      : size_of(result) == 2 ? scatter_integers<Wrapping, uint16_t>
                      : size_of(result) == 4 ? scatter_integers<Wrapping, uint32_t>
                                             : scatter_integers<Wrapping, uint64_t>;
  add_up(call_, reader_, pool);
  return {};
}

}  // namespace jax_ops::cpu
