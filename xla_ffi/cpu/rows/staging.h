// Brings a rectangle of an operand to the kernels of row functions, and takes results back. It is
// used where it lies if it can be, and otherwise by way of a copy.
#pragma once

#include "calls/rows.h"
#include "cpu/reduce/tile_reader.h"
#include "cpu/rows/kernels.h"

namespace jax_ops::cpu {

using Range = Blocks::Range;

// The most elements in a rectangle, once its lines are padded to whole vectors.
inline constexpr int kRectangleSize = 8192;

struct alignas(64) RectangleBuffer {
  std::byte bytes[(kRectangleSize + kPadding) * sizeof(double)];
};

// Some elements of some rows. The kernels see it as lines of adjacent numbers.
struct Rectangle {
  Range rows, positions;
  bool lines_are_rows;

  Range lines() const { return lines_are_rows ? rows : positions; }
  Range along() const { return lines_are_rows ? positions : rows; }

  Stream stream(uintptr_t address, int64_t line_stride, int64_t vector_stride) const {
    return lines_are_rows ? Stream{address, line_stride, vector_stride}
                          : Stream{address, vector_stride, line_stride};
  }
};

struct Lines {
  std::byte* data;
  int64_t pitch;  // In bytes.
  bool is_in_place;
};

// Where a rectangle lies in its array, if it is evenly spaced. Distances count elements.
struct Placement {
  int64_t first, line_stride, step;

  // Whether its columns lie end to end.
  bool is_packed(int line_count) const { return line_stride == 1 && step == line_count; }
};

class Stager {
 public:
  // It refers to the operand, whose address may change. A narrow float is staged as float32.
  explicit Stager(const RowOperand& operand);

  int working_size() const { return size_of(working_); }

  // Each line may be read up to a whole number of vectors.
  Lines read(const Rectangle& rectangle, RectangleBuffer& copy, RectangleBuffer& spare) const;

  // Where results should be put, before `write` is called with them.
  Lines room(const Rectangle& rectangle, RectangleBuffer& copy) const;
  void write(const Rectangle& rectangle, Lines results, RectangleBuffer& spare) const;

  // The memory of the rectangle that is next along the rows, or else across them, with a vector for
  // each of the same number of lanes in this one. It may lie outside the array.
  std::optional<Stream> upcoming(const Rectangle& rectangle, bool along_rows, int lanes) const;

 private:
  std::optional<Placement> placement(const Rectangle& rectangle) const;
  std::optional<Lines> in_place(const Rectangle& rectangle, int reach) const;
  Lines in_buffer(const Rectangle& rectangle, RectangleBuffer& buffer) const;

  template <bool kWrites>
  void transfer(const Rectangle& rectangle, std::byte* lines) const;

  const RowOperand& operand_;
  DType working_;
  Kernel widen_, narrow_;
};

}  // namespace jax_ops::cpu
