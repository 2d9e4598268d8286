#include "cpu/reduce/tile_reader.h"

#include <algorithm>
#include <cstring>

#include "cpu/memory/gather.h"
#include "cpu/runtime/dispatch.h"

namespace jax_ops::cpu {
namespace {

constexpr int kLongRun = 64;

// What adding a term costs, in the units of Interpreter::element_cost.
constexpr int kTermCost = 16;

bool is_one_run(const Loop& loop, int64_t begin, int length) {
  return loop.rank == 1 || begin % loop.extents[0] + length <= loop.extents[0];
}

// Calls to `gather` would cost more than these copies.
template <int kSize>
void copy_short_rows(const std::byte* from, const int64_t* rows, int row_count,
                     const int64_t* columns, int length, std::byte* to) {
  for (int column = 0; column < length; ++column) {
    const std::byte* start = from + columns[column] * kSize;
    for (int row = 0; row < row_count; ++row) {
      std::memcpy(to + (row * length + column) * kSize, start + rows[row] * kSize, kSize);
    }
  }
}

}  // namespace

void list_offsets(const Loop& loop, int64_t begin, int count, int64_t start, int64_t* offsets) {
  const int64_t stride = loop.layouts[0].strides[0], extent = loop.extents[0];
  for (int done = 0; done < count;) {
    const int64_t first = start + offset_of(loop, begin + done);
    const int run =
        loop.rank == 1 ? count : std::min<int64_t>(count - done, extent - (begin + done) % extent);
    for (int i = 0; i < run; ++i) offsets[done + i] = first + i * stride;
    done += run;
  }
}

const std::byte* apply_cast(Kernel cast, const void* from, TileBuffer& to, int64_t count) {
  if (!cast) return static_cast<const std::byte*>(from);
  cast(&from, to.bytes, count);
  return to.bytes;
}

Blocks::Blocks(const Loop& loop, int widest)
    : run_(loop.extents[0] >= kLongRun ? loop.extents[0] : loop.size) {
  const int64_t even_share = ceil_div(run_, ceil_div(run_, widest));
  width_ = std::min({ceil_div(even_share, kOverrun) * kOverrun, run_, int64_t{widest}});
  per_run_ = ceil_div(run_, width_);
  count_ = loop.size / run_ * per_run_;
}

Blocks::Range Blocks::operator[](int64_t block) const {
  const int64_t start = block % per_run_ * width_;
  return {block / per_run_ * run_ + start, int(std::min<int64_t>(width_, run_ - start))};
}

TileReader::TileReader(const Elements& input, ReduceTypes types,
                       const std::optional<ElementwiseCall>& map)
    : input_(input),
      dtype_(types.input),
      input_bytes_(size_of(types.input)),
      working_bytes_(size_of(types.working)),
      casts_{find_cast(types.input, types.term), find_cast(types.term, types.working)} {
  if (map) mapper_.emplace(*map);
}

int TileReader::term_cost() const {
  return 1 + (mapper_ ? mapper_->element_cost() / kTermCost : 0);
}

bool TileReader::reads_in_place(const Loop& across, int64_t begin, int length) const {
  const bool adjacent = length == 1 || across.layouts[0].strides[0] == 1;
  return !casts_[0] && !casts_[1] && adjacent && is_one_run(across, begin, length);
}

int TileReader::capacity(const Loop& across, int64_t begin, int length) const {
  return !mapper_ && reads_in_place(across, begin, length)
             ? kTileRows
             : std::min(kTileRows, kTileSize / length);
}

void TileReader::read(Tile& tile, int row_count, const Loop& across, int64_t begin,
                      int length) const {
  if (!mapper_) return read_array(input_, 0, tile, row_count, across, begin, length);
  const Mapper::Rows rows{{tile.offsets, size_t(row_count)}, across, {begin, length}};
  if (const auto window = mapper_->compute_window(rows)) {
    // A window is followed by readable elements, so no row needs a copy for lying near its end.
    read_array({window->data, INT64_MAX}, window->first, tile, row_count, across, begin, length);
  } else {
    cast_rows(mapper_->compute_rows(rows), tile, row_count, length);
  }
}

void TileReader::read_array(const Elements& input, int64_t first, Tile& tile, int row_count,
                            const Loop& across, int64_t begin, int length) const {
  std::byte* const copy = tile.buffers[0].bytes;
  if (reads_in_place(across, begin, length)) {
    // Kernels read past the end of a row, so rows near the end of the input are read from a copy.
    const int64_t start = offset_of(across, begin) - first,
                  last_safe = input.size - length - kOverrun;
    const int64_t tail = std::max<int64_t>(last_safe, 0);
    bool copied = false;
    for (int row = 0; row < row_count; ++row) {
      const int64_t offset = start + tile.offsets[row];
      tile.rows[row] = input.data + offset * input_bytes_;
      if (offset <= last_safe) [[likely]]
        continue;
      if (!copied)
        std::memcpy(copy, input.data + tail * input_bytes_, (input.size - tail) * input_bytes_);
      copied = true;
      tile.rows[row] = copy + (offset - tail) * input_bytes_;
    }
    return;
  }

  if (length < kOverrun) {
    int64_t columns[kOverrun];
    list_offsets(across, begin, length, -first, columns);
    const auto copy_rows = input_bytes_ == 1   ? copy_short_rows<1>
                           : input_bytes_ == 2 ? copy_short_rows<2>
                           : input_bytes_ == 4 ? copy_short_rows<4>
                                               : copy_short_rows<8>;
    copy_rows(input.data, tile.offsets, row_count, columns, length, copy);
  } else {
    Layout layout = across.layouts[0];
    for (int row = 0; row < row_count; ++row) {
      layout.offset = across.layouts[0].offset + tile.offsets[row] - first;
      gather({input.data, dtype_, {}}, across, layout, Run{begin, length},
             copy + row * length * input_bytes_);
    }
  }
  cast_rows(copy, tile, row_count, length);
}

void TileReader::cast_rows(const std::byte* rows, Tile& tile, int row_count, int length) const {
  for (const Kernel cast : casts_) {
    TileBuffer& unused = rows == tile.buffers[0].bytes ? tile.buffers[1] : tile.buffers[0];
    rows = apply_cast(cast, rows, unused, row_count * length);
  }
  for (int row = 0; row < row_count; ++row) tile.rows[row] = rows + row * length * working_bytes_;
}

}  // namespace jax_ops::cpu
