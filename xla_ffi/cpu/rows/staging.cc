#include "cpu/rows/staging.h"

#include <algorithm>
#include <cstring>

#include "cpu/memory/gather.h"
#include "cpu/rows/packed.h"
#include "cpu/runtime/per_isa.h"

namespace jax_ops {
JAX_OPS_PER_ISA(PackedTable, packed_table)
}

namespace jax_ops::cpu {
namespace {

int padded_length(const Rectangle& rectangle) {
  return round_up(rectangle.along().width, kMostLanes);
}

// How many elements from `first` on are evenly spaced.
int64_t run_from(const Loop& loop, int64_t first) {
  return loop.extents[0] - (loop.rank == 1 ? first : first % loop.extents[0]);
}

int64_t stride_of(const Loop& loop) { return loop.layouts[0].strides[0]; }

template <int kSize, bool kWrites>
void copy_run(std::byte* array, int64_t stride, std::byte* line, int count) {
  const auto copy = [](std::byte* in_array, std::byte* in_line, size_t bytes) {
    kWrites ? std::memcpy(in_array, in_line, bytes) : std::memcpy(in_line, in_array, bytes);
  };
  if (stride == 1) return copy(array, line, count * kSize);
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) copy(array + i * stride * kSize, line + i * kSize, kSize);
}

}  // namespace

Stager::Stager(const RowOperand& operand)
    : operand_(operand),
      working_(is_narrow(operand.dtype) ? DType::kFloat32 : operand.dtype),
      widen_(find_cast(operand.dtype, working_)),
      narrow_(find_cast(working_, operand.dtype)) {}

std::optional<Placement> Stager::placement(const Rectangle& rectangle) const {
  const Loop& outer = rectangle.lines_are_rows ? operand_.kept : operand_.reduced;
  const Loop& inner = rectangle.lines_are_rows ? operand_.reduced : operand_.kept;
  const Range lines = rectangle.lines(), along = rectangle.along();
  if (run_from(inner, along.first) < along.width || run_from(outer, lines.first) < lines.width) {
    return {};
  }
  return Placement{offset_of(outer, lines.first) + offset_of(inner, along.first), stride_of(outer),
                   along.width > 1 ? stride_of(inner) : 1};
}

// `reach` elements of each line must be inside the array.
std::optional<Lines> Stager::in_place(const Rectangle& rectangle, int reach) const {
  const auto place = placement(rectangle);
  if (widen_ || !place || place->step != 1) return {};
  const int64_t last = place->first + (rectangle.lines().width - 1) * place->line_stride;
  if (std::max(place->first, last) + reach > operand_.array.size) return {};
  const int size = working_size();
  return Lines{operand_.array.data + place->first * size, place->line_stride * size, true};
}

std::optional<Stream> Stager::upcoming(const Rectangle& rectangle, bool along_rows,
                                       int lanes) const {
  const auto place = placement(rectangle);
  const int line_count = rectangle.lines().width, size = size_of(operand_.dtype);
  if (!place || (place->step != 1 && !place->is_packed(line_count))) return {};
  const int64_t ahead = along_rows == rectangle.lines_are_rows
                            ? rectangle.along().width * place->step
                            : line_count * place->line_stride;
  return rectangle.stream(uintptr_t(operand_.array.data) + (place->first + ahead) * size,
                          (place->step == 1 ? place->line_stride : lanes) * size,
                          place->step * lanes * size);
}

Lines Stager::in_buffer(const Rectangle& rectangle, RectangleBuffer& buffer) const {
  return {buffer.bytes, padded_length(rectangle) * working_size(), false};
}

template <bool kWrites>
void Stager::transfer(const Rectangle& rectangle, std::byte* to) const {
  const Loop& outer = rectangle.lines_are_rows ? operand_.kept : operand_.reduced;
  const Loop& inner = rectangle.lines_are_rows ? operand_.reduced : operand_.kept;
  const Range lines = rectangle.lines(), along = rectangle.along();
  const int size = size_of(operand_.dtype), pitch = padded_length(rectangle);
  const auto copy = size == 1   ? copy_run<1, kWrites>
                    : size == 2 ? copy_run<2, kWrites>
                    : size == 4 ? copy_run<4, kWrites>
                                : copy_run<8, kWrites>;
  int done = 0;
  if (const auto place = placement(rectangle);
      place && place->is_packed(lines.width) && lines.width <= kWidestPacked && size >= 4) {
    if (const auto kernel =
            (kWrites ? packed_table().from_lines : packed_table().to_lines)[size / 8]) {
      done = kernel(operand_.array.data + place->first * size, along.width, lines.width, to,
                    pitch * size);
    }
  }
  int64_t offsets[kRectangleSize / kMostLanes];
  list_offsets(outer, lines.first, lines.width, 0, offsets);
  for (int count; done < along.width; done += count) {
    count = std::min<int64_t>(along.width - done, run_from(inner, along.first + done));
    const int64_t start = offset_of(inner, along.first + done);
    for (int line = 0; line < lines.width; ++line) {
      copy(operand_.array.data + (start + offsets[line]) * size, stride_of(inner),
           to + (line * pitch + done) * size, count);
    }
  }
}

Lines Stager::read(const Rectangle& rectangle, RectangleBuffer& copy,
                   RectangleBuffer& spare) const {
  if (const auto lines = in_place(rectangle, padded_length(rectangle))) return *lines;
  transfer<false>(rectangle, widen_ ? spare.bytes : copy.bytes);
  if (const void* from = spare.bytes; widen_) {
    widen_(&from, copy.bytes, rectangle.lines().width * padded_length(rectangle));
  }
  return in_buffer(rectangle, copy);
}

Lines Stager::room(const Rectangle& rectangle, RectangleBuffer& copy) const {
  return in_place(rectangle, rectangle.along().width).value_or(in_buffer(rectangle, copy));
}

void Stager::write(const Rectangle& rectangle, Lines results, RectangleBuffer& spare) const {
  if (results.is_in_place) return;
  if (const void* from = results.data; narrow_) {
    narrow_(&from, spare.bytes, rectangle.lines().width * padded_length(rectangle));
  }
  transfer<true>(rectangle, narrow_ ? spare.bytes : results.data);
}

}  // namespace jax_ops::cpu
