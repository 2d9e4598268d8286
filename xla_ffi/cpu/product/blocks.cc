#include "cpu/product/blocks.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "cpu/memory/packet.h"
#include "cpu/runtime/per_isa.h"
#include "cpu/runtime/scratch.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ProductKernels, product_kernels)
}

namespace jax_ops::cpu {
namespace {

// The rows of a that are read at a time, and finished while their totals are in cache. A multiple
// of the rows of any tile, and of the lanes of any register.
constexpr int kStripRows = 48;

// The columns of b that are cast at a time, so that they and the packed block share L2. A multiple
// of the columns of any tile.
constexpr int kCastColumns = 64;

// to[j, i] = from[i, j], where both have adjacent columns. The pitches are in bytes.
template <int kSize>
void transpose(const char* from, int64_t from_pitch, int rows, int columns, char* to,
               int64_t to_pitch) {
  constexpr int N = Packet<kSize>::kCount;
  for (int top = 0; top < rows; top += N) {
    for (int left = 0; left < columns; left += N) {
      // The last square of each axis may overlap the one before.
      const int i = std::min(top, rows - N), j = std::min(left, columns - N);
      transpose_square<kSize>(
          reinterpret_cast<const std::byte*>(from + i * from_pitch + j * kSize), from_pitch,
          reinterpret_cast<std::byte*>(to + j * to_pitch + i * kSize), to_pitch);
    }
  }
}

// As a CopyKernel. Those would transpose elements of 1 or 2 bytes singly.
void copy(DType dtype, Grid from, int rows, int columns, char* to, int64_t row_stride,
          int64_t column_stride) {
  const int size = size_of(dtype);
  if (size <= 2 && std::min(rows, columns) * size >= 16) {
    const auto turn = size == 1 ? transpose<1> : transpose<2>;
    if (from.row_stride == 1 && column_stride == 1) {
      return turn(from.data, from.column_stride * size, columns, rows, to, row_stride * size);
    }
    if (from.column_stride == 1 && row_stride == 1) {
      return turn(from.data, from.row_stride * size, rows, columns, to, column_stride * size);
    }
  }
  product_kernels().copy[std::countr_zero(unsigned(size))](from, rows, columns, to, row_stride,
                                                           column_stride);
}

// Casts rows of adjacent elements, whose length is a multiple of kPadding. The pitches are in
// bytes.
void cast_rows(Kernel kernel, const char* from, int64_t from_pitch, int rows, int columns, char* to,
               int64_t to_pitch) {
  for (int i = 0; i < rows; ++i) {
    const void* const row = from + i * from_pitch;
    kernel(&row, to + i * to_pitch, columns);
  }
}

void cast(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count) {
  find_kernel(static_cast<int>(to_dtype), from_dtype)(&from, to, count);
}

// Fills `total` bytes with copies of the first `size`.
void repeat_first(char* bytes, int64_t size, int64_t total) {
  for (int64_t filled = size; filled < total; filled *= 2) {
    std::memcpy(bytes + filled, bytes, std::min(filled, total - filled));
  }
}

int chain_depth(const Product::Axis& inner, int64_t start) {
  return static_cast<int>(std::min<int64_t>(kChainLength, inner.extent - start));
}

}  // namespace

const AccumulatorKernels& kernels_for(DType accumulator) {
  return product_kernels().accumulators[static_cast<int>(accumulator)];
}

bool is_plain_and_shallow(const Product& product) {
  const DType dtype = product.accumulator();
  const auto is_uncast = [&](Role role) { return product.arrays[role].dtype == dtype; };
  return !is_complex(dtype) && !product.scaled && product.start == Product::Start::kZero &&
         product.dtype == dtype && std::ranges::all_of(std::array{kA, kB, kResult}, is_uncast) &&
         product.inner.extent > 0 && product.inner.extent <= kMostSmallDepth;
}

char* Buffer::reserve(int64_t count, DType dtype) {
  const size_t needed = ceil_div((count + kPadding) * size_of(dtype), sizeof(Line));
  if (lines_.size() < needed) lines_.assign(needed, {});
  return reinterpret_cast<char*>(lines_.data());
}

char* Buffer::zeros(int64_t count, DType dtype) {
  return static_cast<char*>(std::memset(reserve(count, dtype), 0, count * size_of(dtype)));
}

// A thread keeps it from call to call.
struct BlockWorker::Scratch {
  Buffer operands[kResult], uncast, promoted, packed, parts, totals, scaled, rounded;
};

BlockWorker::BlockWorker(const Product& product)
    : product_(product),
      accumulator_(product.accumulator()),
      kernels_(kernels_for(accumulator_)),
      size_(size_of(accumulator_)),
      parts_(is_complex(accumulator_) ? 2 : 1),
      scratch_(thread_scratch<Scratch>()) {}

Grid BlockWorker::find(Role role, const Block& block) const {
  const Array& array = product_.arrays[role];
  return {reinterpret_cast<const char*>(array.data) + block.offsets[role] * size_of(array.dtype),
          block.down.strides[role], block.across.strides[role]};
}

bool BlockWorker::needs_cast(Role role) const {
  return product_.arrays[role].dtype != accumulator_ ||
         promoted_dtype(product_.dtype, role) != accumulator_;
}

// Copies the block into rows of `pitch` accumulators.
Grid BlockWorker::stage(Role role, const Block& block, int pitch, Buffer& buffer) {
  const int count = block.rows * pitch;
  const DType dtype = product_.arrays[role].dtype, promoted = promoted_dtype(product_.dtype, role);
  char* staged = buffer.reserve(count, accumulator_);
  const Grid from = find(role, block);
  if (from.row_stride == 0 && from.column_stride == 0 && count > 1) {  // As alpha usually is.
    stage(role, {block.offsets, block.down, 1, block.across, 1}, 1, buffer);
    repeat_first(staged, size_, int64_t{count} * size_);
  } else if (!needs_cast(role)) {
    copy(dtype, from, block.rows, block.columns, staged, pitch, 1);
  } else if (dtype == promoted && from.column_stride == 1 && block.columns % kPadding == 0) {
    cast_rows(find_cast(dtype, accumulator_), from.data, from.row_stride * size_of(dtype),
              block.rows, block.columns, staged, pitch * size_);
  } else {
    char* uncast = scratch_.uncast.reserve(count, dtype);
    copy(dtype, from, block.rows, block.columns, uncast, pitch, 1);
    if (dtype == promoted || promoted == accumulator_) {
      cast(uncast, dtype, staged, accumulator_, count);
    } else {
      char* halfway = scratch_.promoted.reserve(count, promoted);
      cast(uncast, dtype, halfway, promoted, count);
      cast(halfway, promoted, staged, accumulator_, count);
    }
  }
  return {staged, pitch, 1};
}

// Returns the block as accumulators with adjacent columns.
Grid BlockWorker::read_rows(Role role, const Block& block, Buffer& buffer) {
  const Grid grid = find(role, block);
  if (!needs_cast(role) && (grid.column_stride == 1 || block.columns == 1)) {
    return {grid.data, grid.row_stride, 1};
  }
  // Rows that are a power of two apart would compete for a few sets of the cache.
  const int pitch = block.columns + (block.columns % 64 == 0 ? 64 / size_ : 0);
  if (grid.row_stride != 0) return stage(role, block, pitch, buffer);
  const Block first_row = {block.offsets, block.down, 1, block.across, block.columns};
  return {stage(role, first_row, pitch, buffer).data, 0, 1};
}

// Returns the block as accumulators with any strides.
Grid BlockWorker::read(Role role, const Block& block, Buffer& buffer) {
  const Grid grid = find(role, block);
  if (!needs_cast(role)) return grid;
  if (grid.row_stride == 0 ||
      (grid.column_stride != 0 && std::abs(grid.column_stride) <= std::abs(grid.row_stride))) {
    return read_rows(role, block, buffer);
  }
  const Grid transposed = read_rows(role, block.transposed(), buffer);
  return {transposed.data, 1, transposed.row_stride};
}

void BlockWorker::finish(const Block& block, const char* totals, int pitch) {
  const int count = block.rows * pitch;
  if (product_.scaled) {
    const auto operand = [&](Role role) {
      return stage(role, block, pitch, scratch_.operands[role]).data;
    };
    const void* operands[] = {totals, operand(kC), operand(kAlpha), operand(kBeta)};
    char* scaled = scratch_.scaled.reserve(count, accumulator_);
    kernels_.scale(operands, scaled, count);
    totals = scaled;
  }
  const DType dtype = product_.arrays[kResult].dtype;
  const Grid to = find(kResult, block);
  if (dtype != accumulator_) {
    if (to.column_stride == 1 && block.columns % kPadding == 0) {
      return cast_rows(find_cast(accumulator_, dtype), totals, pitch * size_, block.rows,
                       block.columns, const_cast<char*>(to.data), to.row_stride * size_of(dtype));
    }
    char* rounded = scratch_.rounded.reserve(count, dtype);
    cast(totals, accumulator_, rounded, dtype, count);
    totals = rounded;
  }
  copy(dtype, {totals, pitch, 1}, block.rows, block.columns, const_cast<char*>(to.data),
       to.row_stride, to.column_stride);
}

void BlockWorker::resume(const Block& block, char* totals, int pitch) const {
  if (product_.start == Product::Start::kZero) return;
  copy(accumulator_, find(kResult, block), block.rows, block.columns, totals, pitch, 1);
}

// A complex product is a real one with a row for each part of a and a column for each part of b.
void BlockWorker::add_strip(Grid a, int rows, const char* packed, int depth, int columns,
                            char* totals, int pitch) {
  const int tile_rows = kernels_.tile_rows / parts_, part_size = size_ / parts_;
  for (int top = 0; top < rows; top += tile_rows) {
    const int height = std::min(tile_rows, rows - top);
    const char* a_rows[kMaxTileRows];
    for (int i = 0; i < height; ++i) {
      for (int part = 0; part < parts_; ++part) {
        a_rows[i * parts_ + part] = a.data + (top + i) * a.row_stride * size_ + part * part_size;
      }
    }
    char* panel = totals + top * pitch * size_;
    if (parts_ == 1) {
      const bool extends = product_.start == Product::Start::kChain;
      (extends ? kernels_.extend_panel : kernels_.add_panel)(a_rows, 1, height, packed, depth,
                                                             columns, panel, pitch);
      continue;
    }
    char* parts = scratch_.parts.zeros(2 * height * pitch, accumulator_);
    kernels_.add_panel(a_rows, 2, 2 * height, packed, depth, 2 * columns, parts, 2 * pitch);
    for (int i = 0; i < height; ++i) {
      const char *re = parts + 2 * i * pitch * size_, *im = re + pitch * size_;
      kernels_.add_parts({re, re + part_size, im, im + part_size}, 2, columns,
                         panel + i * pitch * size_);
    }
  }
}

// Returns the number of accumulators in one column of tiles of a packed b.
int BlockWorker::panel_size(int depth) const {
  return depth * (kernels_.tile_columns / parts_) + kPanelGapBytes / size_;
}

void BlockWorker::pack(const Block& b, char* packed) {
  const int at_once = needs_cast(kB) ? kCastColumns : b.columns;
  for (int first = 0; first < b.columns; first += at_once) {
    const int columns = std::min(at_once, b.columns - first);
    const Block part = {b.across.moved(b.offsets, first), b.down, b.rows, b.across, columns};
    Buffer& buffer = scratch_.operands[kB];
    Grid real = parts_ == 1 ? read(kB, part, buffer) : read_rows(kB, part, buffer);
    real.row_stride *= parts_;
    const int panels_before = first * parts_ / kernels_.tile_columns;
    kernels_.pack(real, b.rows, parts_ * columns,
                  packed + panels_before * panel_size(b.rows) * size_);
  }
}

void BlockWorker::multiply_tiles(const Block& block) {
  const Product::Axis& inner = product_.inner;
  const int tile_columns = kernels_.tile_columns / parts_;
  const int pitch = round_up(block.columns, tile_columns);
  const bool one_chain = inner.extent <= kChainLength;  // Then each strip reuses the same totals.
  char* totals = scratch_.totals.reserve(round_up(one_chain ? kStripRows : block.rows, 2) * pitch,
                                         accumulator_);
  char* packed = scratch_.packed.reserve(pitch / tile_columns * panel_size(chain_depth(inner, 0)),
                                         accumulator_);

  for (int64_t start = 0; start < inner.extent; start += kChainLength) {
    const int depth = chain_depth(inner, start);
    const Product::PerRole offsets = inner.moved(block.offsets, start);
    pack({offsets, inner, depth, block.across, block.columns}, packed);

    for (int top = 0; top < block.rows; top += kStripRows) {
      const int rows = std::min(kStripRows, block.rows - top);
      char* strip = totals + (one_chain ? 0 : top * pitch * size_);
      const Block a = {block.down.moved(offsets, top), block.down, rows, inner, depth};
      const Block result = {a.offsets, block.down, rows, block.across, block.columns};
      if (start == 0) {
        std::memset(strip, 0, round_up(rows, 2) * pitch * size_);
        resume(result, strip, pitch);
      }
      add_strip(read_rows(kA, a, scratch_.operands[kA]), rows, packed, depth, block.columns, strip,
                pitch);
      if (start + depth == inner.extent) finish(result, strip, pitch);
    }
  }
}

void BlockWorker::multiply_small(const Block& block) {
  const Product::Axis &rows = block.down, &columns = product_.columns, &inner = product_.inner;
  const auto stack = [&](Role role, const Product::Axis& down, const Product::Axis& across) {
    return Stack{find(role, {block.offsets, down, 1, across, 1}), block.across.strides[role]};
  };
  kernels_.multiply_small[inner.extent - 1](stack(kA, rows, inner), stack(kB, inner, columns),
                                            stack(kResult, rows, columns), block.columns,
                                            block.rows, columns.extent);
}

void BlockWorker::multiply_lanes(const Block& block) {
  const Product::Axis& inner = product_.inner;
  const int lanes = block.columns, part_size = size_ / parts_;
  char* totals = scratch_.totals.zeros(lanes, accumulator_);
  resume(block, totals, lanes);
  for (int64_t start = 0; start < inner.extent; start += kChainLength) {
    const int depth = chain_depth(inner, start);
    const Block terms = {inner.moved(block.offsets, start), block.across, lanes, inner, depth};
    const Grid a = read(kA, terms, scratch_.operands[kA]),
               b = read(kB, terms, scratch_.operands[kB]);
    if (parts_ == 1) {
      kernels_.add_chains(a, b, lanes, depth, totals);
      continue;
    }
    const auto part = [&](Grid grid, int index) {
      return Grid{grid.data + index * part_size, 2 * grid.row_stride, 2 * grid.column_stride};
    };
    char* zeros = scratch_.parts.zeros(2 * lanes, accumulator_);
    const char* parts[4];
    for (int pair = 0; pair < 4; ++pair) {
      char* sums = zeros + pair * lanes * part_size;
      kernels_.add_chains(part(a, pair / 2), part(b, pair % 2), lanes, depth, sums);
      parts[pair] = sums;
    }
    kernels_.add_parts(parts, 1, lanes, totals);
  }
  finish(block, totals, lanes);
}

}  // namespace jax_ops::cpu
