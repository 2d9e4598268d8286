#include "cpu/reduce/accumulate.h"

#include <algorithm>
#include <bit>

#include "cpu/reduce/table.h"

namespace jax_ops::cpu {
namespace {

// A block of long rows has about this many terms, so that there are blocks enough for the threads.
constexpr int64_t kTermsPerBlock = 1 << 16;

// Shorter rows are turned into columns.
constexpr int kShortestRow = 16;

// Fewer adjacent outputs than this are interleaved, given enough terms to fill a few rows.
constexpr int kNarrow = 64;
constexpr int kShortestInterleaving = 1024;

template <class T>
void add_terms(LongAccumulator& sum, const void* const* rows, int row_count) {
  static_assert(2 * kTileRows <= LongAccumulator::kAddsPerCarry);
  for (int row = 0; row < row_count; ++row) sum.add(*static_cast<const T*>(rows[row]));
}

}  // namespace

BlockAccumulator::BlockAccumulator(const Reduction& call, Segments segments)
    : call_(call),
      kernels_(find_reduce_kernels(call.op, call.types)),
      reader_(call.input, call.types, call.map),
      method_(choose_method()),
      stream_(make_stream()),
      segments_(std::move(segments)),
      blocks_(cut_outputs()),
      longest_row_(std::min(kLongestRun * reduce_table().lanes, kTileSize - kOverrun)) {}

BlockAccumulator::Method BlockAccumulator::choose_method() const {
  const Loop &kept = call_.kept, &reduced = call_.reduced;
  if (call_.ids) return Method::kColumns;
  if (call_.has_nearer_terms()) {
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

Loop BlockAccumulator::make_stream() const {
  const Loop &kept = call_.kept, &reduced = call_.reduced;
  if (method_ == Method::kPacked) {
    return make_loop(std::array{kept.size * reduced.size}, {{0, {reduced.layouts[0].strides[0]}}});
  }
  if (method_ != Method::kInterleaved) return {};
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

// A row of a program's terms is made of runs. Returns their length if they are short, or else 0.
// A tile then has many rows of few runs, which lie side by side and are computed at once.
int BlockAccumulator::short_run() const {
  const Loop& reduced = call_.reduced;
  const bool is_short = reduced.rank > 1 && reduced.extents[0] < Mapper::kLongRun;
  return call_.map && is_short ? reduced.extents[0] : 0;
}

Blocks BlockAccumulator::cut_outputs() const {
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
  return Blocks(kept, std::clamp<int64_t>(kTermsPerBlock / call_.reduced.size, 1, capacity));
}

OutputBlock BlockAccumulator::block(int64_t index) const {
  const auto [first, width] = blocks_[index % blocks_.count()];
  if (!call_.ids) return {0, first, width, 0, call_.reduced.size};
  const int64_t i = index / blocks_.count();
  return {segments_.number(i), first, width, segments_.starts[i], segments_.starts[i + 1]};
}

int64_t BlockAccumulator::term_count() const {
  return call_.kept.size * (call_.ids ? segments_.starts.back() : call_.reduced.size);
}

// Lists the offsets of `count` terms from `begin` on, each plus `start`.
void BlockAccumulator::list_terms(int64_t begin, int count, int64_t start, int64_t* offsets) const {
  if (!call_.ids) return list_offsets(call_.reduced, begin, count, start, offsets);
  const int64_t size = size_of(call_.types.input), first = call_.kept.layouts[0].offset;
  const int64_t last_row = segments_.starts.back() - 1;
  for (int i = 0; i < count; ++i) offsets[i] = start + segments_.rows[begin + i].offset;
  // The kernel prefetches the rows that it reads in place, but a cast comes before it.
  if (call_.types.input == call_.types.working && call_.kept.layouts[0].strides[0] == 1) return;
  for (int i = 0; i < count; ++i) {
    const int64_t later = segments_.rows[std::min(begin + i + kRowsAhead, last_row)].offset;
    __builtin_prefetch(call_.input.data + (first + later) * size);
  }
}

// Lists where the block's columns lie in the sorted rows from `begin` on, whatever their segments.
void BlockAccumulator::list_rows_ahead(const OutputBlock& block, int64_t begin,
                                       const void** rows) const {
  const int64_t size = size_of(call_.types.input), first = offset_of(call_.kept, block.first);
  const int64_t last_row = segments_.starts.back() - 1;
  for (int i = 0; i < kRowsAhead; ++i) {
    const int64_t offset = segments_.rows[std::min(begin + i, last_row)].offset;
    rows[i] = call_.input.data + (first + offset) * size;
  }
}

void BlockAccumulator::add_rows(const OutputBlock& block, Tile& tile, Totals& totals) const {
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

void BlockAccumulator::add_columns(const OutputBlock& block, Tile& tile, Totals& totals,
                                   bool resume) const {
  const int capacity = reader_.capacity(call_.kept, block.first, block.width);
  for (int64_t begin = block.begin; begin < block.end; begin += capacity, resume = true) {
    const int count = std::min<int64_t>(capacity, block.end - begin);
    list_terms(begin, count, 0, tile.offsets);
    reader_.read(tile, count, call_.kept, block.first, block.width);
    if (call_.ids) list_rows_ahead(block, begin + count, tile.rows + count);
    const auto add = call_.ids ? kernels_.scattered_columns : kernels_.columns;
    add(tile.rows, count, block.width, totals, resume);
  }
}

void BlockAccumulator::add_packed(const OutputBlock& block, Tile& tile, Totals& totals) const {
  if (block.width % kOverrun != 0) return add_columns(block, tile, totals, false);
  const int length = call_.reduced.size;
  tile.offsets[0] = call_.kept.layouts[0].offset;
  reader_.read(tile, 1, stream_, block.first * length, block.width * length);
  kernels_.packed[length == 2 ? 0 : 1](tile.rows[0], block.width, totals);
}

// A dense (1000, 3) matrix is read as if it had rows of 192, each of which has 64 terms of each of
// the 3 outputs. The 192 totals are then folded in half until 3 are left.
void BlockAccumulator::add_interleaved(const OutputBlock& block, Tile& tile, Totals& totals) const {
  const int per_row = std::bit_floor(unsigned(4 * kNarrow / block.width));
  const int length = per_row * block.width, row_bytes = length * size_of(call_.types.working);
  OutputBlock rest = block;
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

void BlockAccumulator::accumulate(const OutputBlock& block, Tile& tile, Totals& totals) const {
  switch (method_) {
    case Method::kRows:
      return add_rows(block, tile, totals);
    case Method::kPacked:
      return add_packed(block, tile, totals);
    case Method::kColumns:
      return add_columns(block, tile, totals, false);
    case Method::kInterleaved:
      return add_interleaved(block, tile, totals);
  }
}

void BlockAccumulator::accumulate_exactly(const OutputBlock& block, std::span<const int> outputs,
                                          Tile& tile, LongAccumulator* sums) const {
  std::fill_n(sums, outputs.size(), LongAccumulator{});
  const DType working = call_.types.working;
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

}  // namespace jax_ops::cpu
