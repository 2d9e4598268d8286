#include "cpu/scatter.h"

#include <cstring>
#include <mutex>

#include "cpu/reduce_table.h"
#include "cpu/segments.h"
#include "cpu/tiles.h"
#include "math/common/sum_estimate.h"

namespace jax_ops::cpu {
namespace {

using baseline::exact_sum;
using baseline::F64;
using baseline::Pair;
using baseline::SumEstimate;

// Longer rows fill vectors, which pays for the sorting of their ids.
constexpr int64_t kLongestRow = 15;

// What sorting costs for an id and for a segment, in terms that are scattered.
constexpr int64_t kIdCost = 5, kSegmentCost = 50;

// Many accumulators do not fit in the cache.
constexpr int kIdsAhead = 24;
constexpr int64_t kMostCachedBytes = 256 << 10;

// In all threads together.
constexpr int64_t kMostAccumulators = 1 << 21;

// A thread has accumulators of its own, so it needs this many terms for each, and in all.
constexpr int64_t kTermsPerAccumulator = 8;
constexpr int64_t kTermsPerThread = 1 << 15;

bool has_terms(F64 error) { return to_bits(error).reg != uint64_t{1} << 63; }

// These two add up what each addition loses, so their bound holds for any number of terms, and is 0
// for an exact sum. It is -0 until the first term.
struct ShortAccumulator {
  using Term = float;
  F64 hi = -0.0, error = -0.0;

  void add(F64 x) {
    const Pair sum = exact_sum(hi, x);
    hi = sum.hi, error = error + abs(sum.lo);
  }
  SumEstimate total() const { return {hi, 0.0, error}; }
  void merge(ShortAccumulator other) {
    if (has_terms(other.error)) add(other.hi), error = error + other.error;
  }
};

struct PairAccumulator {
  using Term = double;
  F64 hi = -0.0, lo = 0.0, error = -0.0;

  void add(F64 x) {
    const Pair high = exact_sum(hi, x), low = exact_sum(lo, high.lo);
    hi = high.hi, lo = low.hi, error = error + abs(low.lo);
  }
  SumEstimate total() const { return {hi, lo, error}; }
  void merge(PairAccumulator other) {
    if (!has_terms(other.error)) return;
    const SumEstimate sum = total() + other.total();
    hi = sum.hi, lo = sum.lo, error = sum.error;
  }
};

template <class T>
struct WrappingAccumulator {
  using Term = T;
  T sum = 0;

  void add(T x) { sum += x; }
  void merge(WrappingAccumulator other) { add(other.sum); }
};

// Every element in turn: those of the first id, then those of the next.
Loop all_elements(const Reduction& call) {
  std::vector<int64_t> shape;
  Layout layout{call.kept.layouts[0].offset, {}};
  for (const Loop* loop : {&call.reduced, &call.kept}) {
    for (int axis = loop->rank - 1; axis >= 0; --axis) {
      layout.strides[shape.size()] = loop->layouts[0].strides[axis];
      shape.push_back(loop->extents[axis]);
    }
  }
  return make_loop(shape, {layout});
}

struct Scratch {
  Tile tile;
  Totals totals;
  int doubts[kTileWidth];
};

// A kWidth of 0 stands for any.
template <int kWidth, bool kPrefetches, class A, class Id>
[[gnu::flatten]] void add_rows(const typename A::Term* terms, const Id* ids, int count,
                               int any_width, uint64_t segment_count, A* sums) {
  const int width = kWidth ? kWidth : any_width;
  for (int i = 0; i < count; ++i, terms += width) {
    if (kPrefetches && i + kIdsAhead < count && uint64_t(ids[i + kIdsAhead]) < segment_count) {
      __builtin_prefetch(sums + int64_t{ids[i + kIdsAhead]} * width, 1);
    }
    const uint64_t id = ids[i];
    if (id >= segment_count) continue;
    for (int column = 0; column < width; ++column) sums[id * width + column].add(terms[column]);
  }
}

template <class A>
std::vector<A> accumulate(const Reduction& call, const Workers& workers) {
  const TileReader reader(call.input, call.route);
  const Loop elements = all_elements(call);
  const int width = call.kept.size, rows_at_once = kTileSize / width;
  const int64_t outputs = call.output_count();
  const int64_t parts =
      std::min({workers.count(), kMostAccumulators / outputs,
                elements.size / std::max(outputs * kTermsPerAccumulator, kTermsPerThread)});
  std::vector<A> merged;
  std::mutex mutex;
  workers.for_each_range(call.reduced.size, parts, [&](int64_t begin, int64_t end) {
    std::vector<A> sums(outputs);
    Tile& tile = threads_own<Scratch>().tile;
    tile.offsets[0] = 0;
    for (; begin < end; begin += rows_at_once) {
      const int count = std::min<int64_t>(rows_at_once, end - begin);
      reader.read(tile, 1, elements, begin * width, count * width);
      with_ids(call, [&]<class Id>(const Id* ids) {
        const auto add = width > 1                                     ? add_rows<0, true, A, Id>
                         : outputs * int{sizeof(A)} > kMostCachedBytes ? add_rows<1, true, A, Id>
                                                                       : add_rows<1, false, A, Id>;
        add(static_cast<const typename A::Term*>(tile.rows[0]), ids + begin, count, width,
            call.segment_count, sums.data());
      });
    }
    const std::lock_guard lock(mutex);
    if (merged.empty()) return merged.swap(sums);
    for (int64_t i = 0; i < outputs; ++i) merged[i].merge(sums[i]);
  });
  return merged;
}

template <class A>
std::vector<int64_t> scatter_with(const Reduction& call, const Workers& workers) {
  const std::vector<A> sums = accumulate<A>(call, workers);
  const DType result = call.route.result;
  const DefaultFloatMode keep_subnormals;
  Scratch& scratch = threads_own<Scratch>();
  TileBuffer& buffer = scratch.tile.buffers[0];
  auto& [hi, lo, error] = scratch.totals.planes;
  std::vector<int64_t> in_doubt;
  for (size_t first = 0; first < sums.size(); first += kTileWidth) {
    const int count = std::min<size_t>(kTileWidth, sums.size() - first);
    const std::byte* results = buffer.bytes;
    if constexpr (Float<typename A::Term>) {
      for (int i = 0; i < count; ++i) {
        const SumEstimate total = sums[first + i].total();
        hi[i] = has_terms(total.error) ? total.hi.reg : 0.0;
        lo[i] = total.lo.reg, error[i] = total.error.reg;
      }
      const int doubt_count = reduce_table().round[int(result)](
          scratch.totals, count, 1, kSame<typename A::Term, double>, buffer.bytes, scratch.doubts);
      for (const int doubt : std::span(scratch.doubts, doubt_count)) {
        const int64_t segment = (first + doubt) / call.kept.size;
        if (in_doubt.empty() || in_doubt.back() != segment) in_doubt.push_back(segment);
      }
    } else {
      std::memcpy(hi, &sums[first], count * sizeof(A));  // A cast reads past the end.
      results = apply_cast(find_cast(call.route.working, result), hi, buffer, count);
    }
    std::memcpy(call.output + first * size_of(result), results, count * size_of(result));
  }
  return in_doubt;
}

}  // namespace

bool can_scatter(const Reduction& call) {
  return call.ids && call.kept.size <= kLongestRow && call.output_count() <= kMostAccumulators &&
         (call.kept.size - kIdCost) * call.reduced.size < kSegmentCost * call.segment_count &&
         is_float(call.route.working) == is_float(call.route.result) &&
         call.kept.rank + call.reduced.rank <= kMaxRank;
}

std::vector<int64_t> scatter(const Reduction& call, const Workers& workers) {
  const DType working = call.route.working;
  if (working == DType::kFloat32) return scatter_with<ShortAccumulator>(call, workers);
  if (working == DType::kFloat64) return scatter_with<PairAccumulator>(call, workers);
  if (size_of(working) == 4) return scatter_with<WrappingAccumulator<uint32_t>>(call, workers);
  return scatter_with<WrappingAccumulator<uint64_t>>(call, workers);
}

}  // namespace jax_ops::cpu
