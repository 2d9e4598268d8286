// Brings the input of a reduction or a scan to its kernels, a tile at a time. A tile is a list of
// rows, each of adjacent elements in the working dtype. A row points into the input if it lies
// there in that form, and otherwise into a copy. Nothing else reads the input, or has a program
// compute it.
#pragma once

#include "calls/reduction.h"
#include "cpu/reduce/kernels.h"
#include "cpu/reduce/mapper.h"
#include "cpu/runtime/kernel.h"

namespace jax_ops::cpu {

// The most rows in a tile, and the most elements in one that has to be copied.
inline constexpr int kTileRows = kLongestRun;
inline constexpr int kTileSize = Mapper::kMostTerms;

struct alignas(64) TileBuffer {
  std::byte bytes[(kTileSize + kPadding) * sizeof(double)];
};

struct Tile {
  int64_t offsets[kTileRows];  // Of each row, in elements.
  const void* rows[kTileRows + kRowsAhead];
  TileBuffer buffers[2];
};

// Lists the offsets of elements `begin` to `begin + count` of a loop with one layout, plus `start`.
void list_offsets(const Loop& loop, int64_t begin, int count, int64_t start, int64_t* offsets);

inline int64_t offset_of(const Loop& loop, int64_t index) {
  return offset_of(loop, loop.layouts[0], index);
}

// Casts `from` into `to`, and returns the result. If `cast` is null, it returns `from` itself.
const std::byte* apply_cast(Kernel cast, const void* from, TileBuffer& to, int64_t count);

// Cuts the elements of a loop into blocks of up to `widest`, which stay within its innermost axis
// if that is long, so that they can be read in place. Two rows of 1500 with a `widest` of 1024 give
// blocks of 752, 748, 752 and 748.
class Blocks {
 public:
  struct Range {
    int64_t first;
    int width;
  };

  Blocks(const Loop& loop, int widest);

  int64_t count() const { return count_; }
  Range operator[](int64_t block) const;

 private:
  int64_t run_, per_run_, count_;
  int width_;
};

class TileReader {
 public:
  // It refers to `input`, whose address may change between reads.
  TileReader(const Elements& input, ReduceTypes types,
             const std::optional<ElementwiseCall>& map = {});

  // What it takes to bring and to add a term, against one that lies in an array.
  int term_cost() const;

  // Returns how many rows of this length, taken from `across`, make a tile.
  int capacity(const Loop& across, int64_t begin, int length) const;

  // Sets `tile.rows`. Row i is elements `begin` to `begin + length` of `across`, moved by offset i.
  void read(Tile& tile, int row_count, const Loop& across, int64_t begin, int length) const;

 private:
  bool reads_in_place(const Loop& across, int64_t begin, int length) const;

  // `first` is the offset at which `input` begins.
  void read_array(const Elements& input, int64_t first, Tile& tile, int row_count,
                  const Loop& across, int64_t begin, int length) const;
  void cast_rows(const std::byte* rows, Tile& tile, int row_count, int length) const;

  const Elements& input_;
  std::optional<Mapper> mapper_;
  DType dtype_;
  int input_bytes_, working_bytes_;
  Kernel casts_[2];
};

}  // namespace jax_ops::cpu
