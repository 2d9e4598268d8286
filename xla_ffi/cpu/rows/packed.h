// Transposes a matrix whose rows are short, and follow each other with no gaps.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jax_ops::cpu {

inline constexpr int kWidestPacked = 64;

// Column c of the matrix is the line that starts `c * pitch` bytes into `lines`. It moves as many
// of the rows as make whole blocks, and returns their number.
using PackedKernel = int (*)(std::byte* matrix, int rows, int width, std::byte* lines,
                             int64_t pitch);

// Each array is for elements of 4 bytes, and of 8. They are null if there are no vectors.
struct PackedTable {
  PackedKernel to_lines[2], from_lines[2];
};

}  // namespace jax_ops::cpu
