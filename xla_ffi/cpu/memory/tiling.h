// Reads a transposed input in tiles, so that each cache line of it is fetched once.
//
// Take x.T + y on float32 matrices of shape (1000, 1000). Along a row of the output, the elements
// of x lie 4000 bytes apart, so a plain loop would use 4 bytes of each cache line that it fetches.
// The output is therefore cut into tiles of 32 rows and 256 columns. Each column of a tile is 128
// adjacent bytes of x. The tile is transposed into scratch, and its rows are then computed in turn.
#pragma once

#include <optional>

#include "calls/elementwise.h"

namespace jax_ops::cpu {

// Columns run along the loop's innermost axis, and rows along the axis that is tiled.
struct TransposedTile {
  int64_t begin;  // Its first element, in the loop's order.
  int64_t rows, columns;
};

class Tiling {
 public:
  // Returns a tiling if some input's stride is a cache line or more along the innermost axis, but
  // less along another.
  static std::optional<Tiling> choose(const ElementwiseCall& call);

  int64_t count() const;
  TransposedTile tile(int64_t index) const;

  // The number of elements of the loop from one row of a tile to the next.
  int64_t row_distance() const { return row_distance_; }

  bool transposes(const Layout& layout) const;

  // A gathered tile's rows lie `pitch` bytes apart, and it takes `bytes` in all.
  static int64_t pitch(int element_size) { return kColumns * element_size + 64; }
  int64_t bytes(DType dtype) const { return rows_ * pitch(size_of(dtype)); }

  void gather(const Array& array, const Layout& layout, const TransposedTile& tile,
              std::byte* to) const;

 private:
  static constexpr int64_t kColumns = 256;

  Tiling(const Loop& loop, int axis, int64_t rows);

  const Loop& loop_;
  int axis_;
  int64_t rows_;
  int64_t row_distance_ = 1;
  PerAxis tiles_along_;
};

}  // namespace jax_ops::cpu
