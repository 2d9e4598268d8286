#include "cpu/memory/tiling.h"

#include <cstdlib>

#include "cpu/memory/gather.h"
#include "cpu/memory/packet.h"
#include "cpu/runtime/kernel.h"

namespace jax_ops::cpu {
namespace {

constexpr int kLineBytes = 64;

// Each column of a tile is two cache lines, which CPUs fetch as a pair.
constexpr int kColumnBytes = 2 * kLineBytes;

// Steps are in bytes.
template <int kSize>
void copy_tile(const std::byte* from, int64_t row_step, int64_t column_step,
               const TransposedTile& tile, std::byte* to) {
  constexpr int N = Packet<kSize>::kCount;
  constexpr int kColumnsAhead = 16;  // No hardware prefetcher follows such long steps.
  const int64_t pitch = Tiling::pitch(kSize);
  for (int64_t column = 0; column < tile.columns; column += N) {
    const int64_t end = std::min(column + N, tile.columns);
    for (int64_t c = column + kColumnsAhead; c < std::min(end + kColumnsAhead, tile.columns); ++c) {
      __builtin_prefetch(from + c * column_step);
      __builtin_prefetch(from + c * column_step + (tile.rows - 1) * row_step);
    }
    int64_t row = 0;
    for (; row_step == kSize && end - column == N && row + N <= tile.rows; row += N) {
      transpose_square<kSize>(from + column * column_step + row * kSize, column_step,
                              to + row * pitch + column * kSize, pitch);
    }
    for (; row < tile.rows; ++row) {
      for (int64_t c = column; c < end; ++c) {
        std::memcpy(to + row * pitch + c * kSize, from + c * column_step + row * row_step, kSize);
      }
    }
  }
}

}  // namespace

std::optional<Tiling> Tiling::choose(const ElementwiseCall& call) {
  const Loop& loop = call.loop;
  // With shorter rows than this, a plain block spans many of them anyway.
  if (loop.extents[0] < kPadding) return std::nullopt;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const int size = size_of(call.inputs[i].dtype);
    const PerAxis& strides = loop.layouts[i].strides;
    if (std::abs(strides[0]) * size < kLineBytes) continue;
    for (int axis = 1; axis < loop.rank; ++axis) {
      if (strides[axis] != 0 && std::abs(strides[axis]) * size < kLineBytes) {
        return Tiling(loop, axis, kColumnBytes / size);
      }
    }
  }
  return std::nullopt;
}

Tiling::Tiling(const Loop& loop, int axis, int64_t rows)
    : loop_(loop), axis_(axis), rows_(rows), tiles_along_(loop.extents) {
  for (int inner = 0; inner < axis; ++inner) row_distance_ *= loop.extents[inner];
  tiles_along_[0] = ceil_div(loop.extents[0], kColumns);
  tiles_along_[axis] = ceil_div(loop.extents[axis], rows);
}

int64_t Tiling::count() const {
  int64_t count = 1;
  for (int axis = 0; axis < loop_.rank; ++axis) count *= tiles_along_[axis];
  return count;
}

TransposedTile Tiling::tile(int64_t index) const {
  TransposedTile tile{};
  int64_t distance = 1;
  for (int axis = 0; axis < loop_.rank; distance *= loop_.extents[axis++]) {
    const int64_t span = axis == 0 ? kColumns : axis == axis_ ? rows_ : 1;
    const int64_t first = index % tiles_along_[axis] * span;
    const int64_t length = std::min(span, loop_.extents[axis] - first);
    if (axis == 0) tile.columns = length;
    if (axis == axis_) tile.rows = length;
    tile.begin += first * distance;
    index /= tiles_along_[axis];
  }
  return tile;
}

bool Tiling::transposes(const Layout& layout) const {
  return layout.strides[axis_] != 0 &&
         std::abs(layout.strides[axis_]) < std::abs(layout.strides[0]);
}

void Tiling::gather(const Array& array, const Layout& layout, const TransposedTile& tile,
                    std::byte* to) const {
  const int64_t offset = offset_of(loop_, layout, tile.begin);
  with_size(size_of(array.dtype), [&]<int kSize> {
    copy_tile<kSize>(array.data + offset * kSize, layout.strides[axis_] * kSize,
                     layout.strides[0] * kSize, tile, to);
  });
}

}  // namespace jax_ops::cpu
