// Outputs are computed in blocks. Threads share the blocks or, if those are few, the terms of each.
// Sums whose rounding is in doubt are done again, exactly.
#include "cpu/reduce/reduce.h"

#include <bit>
#include <cstring>
#include <mutex>

#include "cpu/reduce/scatter/scatter.h"
#include "cpu/reduce/segments.h"
#include "cpu/reduce/table.h"
#include "cpu/reduce/tile_reader.h"
#include "math/common/long_accumulator.h"

namespace jax_ops::cpu {
namespace {

// Less work than this is not worth waking a thread for.
constexpr int64_t kTermsPerTask = 1 << 16;
constexpr int kTasksPerThread = 4;

// What an output costs, in terms.
constexpr int kOutputCost = 4;

// Shorter rows are turned into columns.
constexpr int kShortestRow = 16;

// Fewer adjacent outputs than this are interleaved, given enough terms to fill a few rows.
constexpr int kNarrow = 64;
constexpr int kShortestInterleaving = 1024;

// Sums in doubt are redone so many at a time, since neighbours share cache lines.
constexpr int kDoubtsAtOnce = 16;

// The rows of a segment lie anywhere in memory, so each is fetched this many rows early.
constexpr int kRowsAhead = 8;

enum class Method {
  kRows,         // Each output's terms are a row.
  kPacked,       // Likewise, but the rows have 2 or 4 terms, and no gaps between them.
  kColumns,      // Each row has one term of each output.
  kInterleaved,  // Each row has several terms of each of a few outputs.
};

// Consecutive outputs, and their terms.
struct Block {
  int64_t segment;
  int64_t first;  // In the kept loop.
  int width;
  int64_t begin, end;  // In the reduced loop, or in the sorted segments.
};

struct Scratch {
  Tile tile;
  Totals totals;
  TileBuffer results;
  int doubts[kTileWidth];
};

const ReduceKernels& choose_kernels(const Reduction& call) {
  const ReduceTable& table = reduce_table();
  const auto& kernels = call.op == ReduceOp::kMax     ? table.max
                        : call.op == ReduceOp::kMin   ? table.min
                        : is_float(call.route.result) ? table.rounded_sum
                                                      : table.wrapping_sum;
  return kernels[int(call.route.working)];
}

Method choose_method(const Reduction& call) {
  const Loop &kept = call.kept, &reduced = call.reduced;
  if (call.ids) return Method::kColumns;
  if (call.has_nearer_terms()) {
    const int64_t stride = reduced.layouts[0].strides[0];
    const bool packed =
        kept.rank == 1 && reduced.rank == 1 && kept.layouts[0].strides[0] == reduced.size * stride;
    if (packed && (reduced.size == 2 || reduced.size == 4)) return Method::kPacked;
    return reduced.size >= kShortestRow ? Method::kRows : Method::kColumns;
  }
  const bool narrow = kept.extents[0] < kNarrow && reduced.rank < kMaxRank;
  return narrow && kept.extents[0] * reduced.size >= kShortestInterleaving ? Method::kInterleaved
                                                                           : Method::kColumns;
}

Loop make_stream(const Reduction& call, Method method) {
  const Loop &kept = call.kept, &reduced = call.reduced;
  if (method == Method::kPacked) {
    return make_loop(std::array{kept.size * reduced.size}, {{0, {reduced.layouts[0].strides[0]}}});
  }
  if (method != Method::kInterleaved) return {};
  // The innermost outputs take turns.
  std::vector<int64_t> shape;
  Layout layout{};
  for (int axis = reduced.rank - 1; axis >= -1; --axis) {
    const Loop& loop = axis < 0 ? kept : reduced;
    layout.strides[shape.size()] = loop.layouts[0].strides[std::max(axis, 0)];
    shape.push_back(loop.extents[std::max(axis, 0)]);
  }
  return make_loop(shape, {layout});
}

template <class T>
void add_terms(LongAccumulator& sum, const void* const* rows, int row_count) {
  static_assert(2 * kTileRows <= LongAccumulator::kAddsPerCarry);
  for (int row = 0; row < row_count; ++row) sum.add(*static_cast<const T*>(rows[row]));
}

class Plan {
 public:
  // A segment sum writes only the segments that are listed.
  Plan(const Reduction& call, const ThreadPool& pool, Segments segments = {});
  void run() const;

 private:
  int short_run() const;
  Blocks cut_outputs() const;
  Block block(int64_t index) const;
  int64_t task_count(int64_t work) const;
  void list_terms(int64_t begin, int count, int64_t start, int64_t* offsets) const;

  void add_rows(const Block& block, Tile& tile, Totals& totals) const;
  void add_packed(const Block& block, Tile& tile, Totals& totals) const;
  void add_columns(const Block& block, Tile& tile, Totals& totals, bool resume) const;
  void add_interleaved(const Block& block, Tile& tile, Totals& totals) const;
  void add(const Block& block, Scratch& scratch) const;
  void add_exactly(const Block& block, std::span<const int> outputs, LongAccumulator* sums,
                   Tile& tile) const;

  template <class Run>
  void for_each_part(const Block& block, int64_t parts, const Run& run) const;
  void resolve_doubts(const Block& block, int count, int64_t parts, Scratch& scratch) const;
  void compute(const Block& block, int64_t parts, Scratch& scratch) const;

  const Reduction& call_;
  const ThreadPool& pool_;
  const ReduceKernels& kernels_;
  const TileReader reader_;
  const Method method_;
  const Loop stream_;  // All the terms of a block, for the methods that read them as one row.
  const Segments segments_;
  const Blocks blocks_;
  const RoundKernel round_;  // Null unless it is a sum or mean into a float.
  const Kernel narrow_;      // For the other totals.
  const int longest_row_;
  const int64_t divisor_;
};

Plan::Plan(const Reduction& call, const ThreadPool& pool, Segments segments)
    : call_(call),
      pool_(pool),
      kernels_(choose_kernels(call)),
      reader_(call.input, call.route, call.map),
      method_(choose_method(call)),
      stream_(make_stream(call, method_)),
      segments_(std::move(segments)),
      blocks_(cut_outputs()),
      round_(call.op <= ReduceOp::kMean ? reduce_table().round[int(call.route.result)] : nullptr),
      narrow_(find_cast(call.route.working, call.route.result)),
      longest_row_(std::min(kLongestRun * reduce_table().lanes, kTileSize - kOverrun)),
      divisor_(call.op == ReduceOp::kMean ? call.reduced.size : 1) {}

// The length of the runs that make up each row of a program's terms, if they are short, or else 0.
// A tile then has many rows of few runs, which lie side by side and are computed at once.
int Plan::short_run() const {
  const Loop& reduced = call_.reduced;
  const bool is_short = reduced.rank > 1 && reduced.extents[0] < Mapper::kLongRun;
  return call_.map && is_short ? reduced.extents[0] : 0;
}

Blocks Plan::cut_outputs() const {
  const Loop& kept = call_.kept;
  if (method_ == Method::kInterleaved) return Blocks(kept, kept.extents[0]);
  if (method_ == Method::kColumns && call_.map && call_.reduced.size <= kTileRows &&
      (call_.has_nearer_terms() || kept.extents[0] < kNarrow)) {
    // These outputs' terms are interleaved, so one tile takes them all, and none is computed twice.
    const int fitting = kTileSize / call_.reduced.size / kOverrun * kOverrun;
    return Blocks(kept, std::min(fitting, kTileWidth));
  }
  if (method_ != Method::kRows) return Blocks(kept, kTileWidth);
  if (const int run = short_run()) return Blocks(kept, std::min(kTileSize / run, kTileRows));
  const int length = std::min<int64_t>(call_.reduced.size, kTileSize);
  const int capacity = reader_.capacity(call_.reduced, 0, length);
  return Blocks(kept, std::clamp<int64_t>(kTermsPerTask / call_.reduced.size, 1, capacity));
}

Block Plan::block(int64_t index) const {
  const auto [first, width] = blocks_[index % blocks_.count()];
  if (!call_.ids) return {0, first, width, 0, call_.reduced.size};
  const int64_t i = index / blocks_.count();
  return {segments_.number(i), first, width, segments_.starts[i], segments_.starts[i + 1]};
}

int64_t Plan::task_count(int64_t work) const {
  return pool_.size() > 1
             ? std::min(work / std::max<int64_t>(kTermsPerTask / reader_.term_cost(), 1),
                        4 * kTasksPerThread * pool_.size())
             : 1;
}

void Plan::list_terms(int64_t begin, int count, int64_t start, int64_t* offsets) const {
  if (!call_.ids) return list_offsets(call_.reduced, begin, count, start, offsets);
  const int64_t size = size_of(call_.route.input), first = call_.kept.layouts[0].offset;
  const int64_t last_row = segments_.starts.back() - 1;
  for (int i = 0; i < count; ++i) {
    offsets[i] = start + segments_.rows[begin + i].offset;
    const int64_t later = segments_.rows[std::min(begin + i + kRowsAhead, last_row)].offset;
    __builtin_prefetch(call_.input.data + (first + later) * size);
  }
}

void Plan::add_rows(const Block& block, Tile& tile, Totals& totals) const {
  list_offsets(call_.kept, block.first, block.width, 0, tile.offsets);
  for (int64_t begin = block.begin; begin < block.end;) {
    int length = std::min<int64_t>(longest_row_, block.end - begin);
    if (reader_.capacity(call_.reduced, begin, length) < block.width) {
      length = kTileSize / block.width;
    }
    if (const int run = short_run()) {
      const int runs = block.width < call_.kept.size ? 1 : std::max(length / run, 1);
      length = std::min<int64_t>(length, runs * run - begin % run);
    }
    reader_.read(tile, block.width, call_.reduced, begin, length);
    kernels_.rows(tile.rows, block.width, length, totals, begin > block.begin);
    begin += length;
  }
}

void Plan::add_columns(const Block& block, Tile& tile, Totals& totals, bool resume) const {
  const int capacity = reader_.capacity(call_.kept, block.first, block.width);
  for (int64_t begin = block.begin; begin < block.end; begin += capacity, resume = true) {
    const int count = std::min<int64_t>(capacity, block.end - begin);
    list_terms(begin, count, 0, tile.offsets);
    reader_.read(tile, count, call_.kept, block.first, block.width);
    kernels_.columns(tile.rows, count, block.width, totals, resume);
  }
}

void Plan::add_packed(const Block& block, Tile& tile, Totals& totals) const {
  if (block.width % kOverrun != 0) return add_columns(block, tile, totals, false);
  const int length = call_.reduced.size;
  tile.offsets[0] = call_.kept.layouts[0].offset;
  reader_.read(tile, 1, stream_, block.first * length, block.width * length);
  kernels_.packed[length == 4](tile.rows[0], block.width, totals);
}

void Plan::add_interleaved(const Block& block, Tile& tile, Totals& totals) const {
  const int per_row = std::bit_floor(unsigned(4 * kNarrow / block.width));
  const int length = per_row * block.width, row_bytes = length * size_of(call_.route.working);
  Block rest = block;
  const int64_t start = offset_of(call_.kept, block.first);
  const int capacity =
      stream_.rank == 1 ? reader_.capacity(stream_, 0, length) : (kTileSize - kOverrun) / length;
  while (rest.end - rest.begin >= per_row) {
    const int count = std::min<int64_t>(capacity, (rest.end - rest.begin) / per_row);
    if (stream_.rank == 1) {
      const int64_t row_stride = length * stream_.layouts[0].strides[0];
      for (int row = 0; row < count; ++row) tile.offsets[row] = start + row * row_stride;
      reader_.read(tile, count, stream_, rest.begin * block.width, length);
    } else {  // The rows differ in shape, so they are read as one.
      tile.offsets[0] = start;
      reader_.read(tile, 1, stream_, rest.begin * block.width, count * length);
      for (int row = 1; row < count; ++row) {
        tile.rows[row] = static_cast<const std::byte*>(tile.rows[0]) + row * row_bytes;
      }
    }
    kernels_.columns(tile.rows, count, length, totals, rest.begin > block.begin);
    rest.begin += count * per_row;
  }
  const bool started = rest.begin > block.begin;
  for (int half = length / 2; started && half >= block.width; half /= 2) {
    kernels_.combine(totals, totals, half, half);
  }
  add_columns(rest, tile, totals, started);
}

void Plan::add(const Block& block, Scratch& scratch) const {
  switch (method_) {
    case Method::kRows:
      return add_rows(block, scratch.tile, scratch.totals);
    case Method::kPacked:
      return add_packed(block, scratch.tile, scratch.totals);
    case Method::kColumns:
      return add_columns(block, scratch.tile, scratch.totals, false);
    case Method::kInterleaved:
      return add_interleaved(block, scratch.tile, scratch.totals);
  }
}

void Plan::add_exactly(const Block& block, std::span<const int> outputs, LongAccumulator* sums,
                       Tile& tile) const {
  const DType working = call_.route.working;
  const auto add_all = working == DType::kFloat32   ? add_terms<float>
                       : working == DType::kFloat64 ? add_terms<double>
                       : working == DType::kInt64   ? add_terms<int64_t>
                                                    : add_terms<uint64_t>;
  for (int64_t begin = block.begin; begin < block.end; begin += kTileRows) {
    const int count = std::min<int64_t>(kTileRows, block.end - begin);
    // Outputs with few terms share a tile, since a program costs much the same for a few as for 64.
    const size_t at_once = kTileRows / count;
    for (size_t first = 0; first < outputs.size(); first += at_once) {
      const int sharing = std::min(at_once, outputs.size() - first);
      for (int i = 0; i < sharing; ++i) {
        const int64_t start = offset_of(call_.kept, block.first + outputs[first + i]);
        list_terms(begin, count, start - call_.kept.layouts[0].offset, tile.offsets + i * count);
      }
      reader_.read(tile, sharing * count, call_.kept, 0, 1);
      for (int i = 0; i < sharing; ++i) {
        if (begin > block.begin) sums[first + i].carry();
        add_all(sums[first + i], tile.rows + i * count, count);
      }
    }
  }
}

// Calls run(part of the block's terms, scratch, lock) on the pool; the lock is shared by all parts.
template <class Run>
void Plan::for_each_part(const Block& block, int64_t parts, const Run& run) const {
  std::mutex mutex;
  parts = std::min(parts, kTasksPerThread * pool_.size());  // Each costs a merge.
  pool_.for_each_range(block.end - block.begin, parts, [&](int64_t begin, int64_t end) {
    Block part = block;
    part.begin = block.begin + begin, part.end = block.begin + end;
    run(part, thread_scratch<Scratch>(), mutex);
  });
}

void Plan::resolve_doubts(const Block& block, int count, int64_t parts, Scratch& scratch) const {
  const DType result = call_.route.result;
  const Kernel cast = find_cast(DType::kFloat64, result);
  for (int done = 0; done < count; done += kDoubtsAtOnce) {
    const std::span<const int> outputs(scratch.doubts + done,
                                       std::min(kDoubtsAtOnce, count - done));
    LongAccumulator sums[kDoubtsAtOnce];
    std::fill_n(sums, outputs.size(), LongAccumulator{});
    if (parts <= 1) {
      add_exactly(block, outputs, sums, scratch.tile);
    } else {
      for_each_part(block, parts, [&](const Block& part, Scratch& own, std::mutex& mutex) {
        LongAccumulator shares[kDoubtsAtOnce] = {};
        add_exactly(part, outputs, shares, own.tile);
        const std::lock_guard lock(mutex);
        for (size_t i = 0; i < outputs.size(); ++i) {
          shares[i].carry();
          for (int k = 0; k < LongAccumulator::kWords; ++k) sums[i].words[k] += shares[i].words[k];
        }
      });
    }
    double values[kPadding] = {};
    for (size_t i = 0; i < outputs.size(); ++i)
      values[i] = sums[i].round(divisor_, cast != nullptr);
    const std::byte* rounded = apply_cast(cast, values, scratch.tile.buffers[0], outputs.size());
    const int size = size_of(result);
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::memcpy(scratch.results.bytes + outputs[i] * size, rounded + i * size, size);
    }
  }
}

void Plan::compute(const Block& block, int64_t parts, Scratch& scratch) const {
  const int size = size_of(call_.route.result);
  std::byte* const output = call_.output + (block.segment * call_.kept.size + block.first) * size;
  if (parts <= 1) {
    add(block, scratch);
  } else {
    std::unique_ptr<Totals> merged;
    for_each_part(block, parts, [&](const Block& part, Scratch& own, std::mutex& mutex) {
      add(part, own);
      const std::lock_guard lock(mutex);
      if (merged) return kernels_.combine(*merged, own.totals, 0, block.width);
      merged = std::make_unique<Totals>(own.totals);
    });
    scratch.totals = *merged;
  }

  const std::byte* results = scratch.results.bytes;
  if (round_) {
    const bool may_overflow = call_.route.working == DType::kFloat64;
    const int doubt_count = round_(scratch.totals, block.width, divisor_, may_overflow,
                                   scratch.results.bytes, scratch.doubts);
    if (doubt_count > 0) resolve_doubts(block, doubt_count, parts, scratch);
  } else {
    results = apply_cast(narrow_, scratch.totals.planes[0], scratch.results, block.width);
  }
  std::memcpy(output, results, block.width * size);
}

void Plan::run() const {
  const int64_t segments = call_.ids ? segments_.count() : 1;
  if (segments == 0) return;
  const int64_t rows = call_.ids ? segments_.starts.back() : call_.reduced.size;
  const int64_t count = segments * blocks_.count();
  const int64_t work = call_.kept.size * (rows + segments * kOutputCost);
  const bool share_terms =
      count < kTasksPerThread * pool_.size() && task_count(work / count) >= kTasksPerThread;
  pool_.for_each_range(count, share_terms ? 1 : task_count(work), [&](int64_t begin, int64_t end) {
    Scratch& scratch = thread_scratch<Scratch>();
    for (int64_t index = begin; index < end; ++index) {
      const Block next = block(index);
      // A segment may hold most of the terms.
      const int64_t terms = next.width * (next.end - next.begin);
      const bool large = share_terms || terms > work / pool_.size();
      compute(next, large ? task_count(terms) : 1, scratch);
    }
  });
}

// Zeroes the outputs of the segments that have no rows.
void clear_empty_segments(const Reduction& call, const Segments& segments, const ThreadPool& pool) {
  const int64_t row_bytes = call.kept.size * size_of(call.route.result);
  const int64_t empty_outputs = (call.segment_count - segments.count()) * call.kept.size;
  if (empty_outputs == 0) return;
  const int64_t tasks = std::min(empty_outputs / kTermsPerTask, pool.size());
  pool.for_each_range(segments.count() + 1, tasks, [&](int64_t begin, int64_t end) {
    for (int64_t gap = begin; gap < end; ++gap) {
      const int64_t first = gap == 0 ? 0 : segments.number(gap - 1) + 1;
      const int64_t next = gap == segments.count() ? call.segment_count : segments.number(gap);
      std::memset(call.output + first * row_bytes, 0, (next - first) * row_bytes);
    }
  });
}

}  // namespace

void run_reduction(const Reduction& reduction, const ThreadPool& pool) {
  if (reduction.output_count() == 0) return;
  if (reduction.reduced.size == 0) {
    std::memset(reduction.output, 0, reduction.output_count() * size_of(reduction.route.result));
  } else if (can_scatter(reduction)) {
    const std::vector<int64_t> in_doubt = scatter(reduction, pool);
    if (!in_doubt.empty()) Plan(reduction, pool, sort_into_segments(reduction, in_doubt)).run();
  } else if (reduction.ids) {
    Segments segments = sort_into_segments(reduction);
    clear_empty_segments(reduction, segments, pool);
    Plan(reduction, pool, std::move(segments)).run();
  } else {
    Plan(reduction, pool).run();
  }
}

}  // namespace jax_ops::cpu
