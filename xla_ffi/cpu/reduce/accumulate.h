// The first step of a reduction: it turns some terms of some outputs into a partial result for
// each. merge.h and finish.h have the other two steps, and reduce.cc drives all three.
#pragma once

#include <span>

#include "cpu/reduce/segments.h"
#include "cpu/reduce/tile_reader.h"
#include "math/common/long_accumulator.h"

namespace jax_ops::cpu {

// Consecutive outputs, and a range of their terms.
struct OutputBlock {
  int64_t segment;     // It is 0 unless the call is a segment sum.
  int64_t first;       // The first output's position in the kept loop.
  int width;           // The number of outputs, at most kTileWidth.
  int64_t begin, end;  // The terms' positions in the reduced loop, or in the sorted segments.
};

// Cuts the outputs of a call into blocks, and reads their terms in the way that suits the layout.
// The call must have outputs and terms. Any number of threads may use one instance at once, each
// with a tile of its own and with subnormals kept.
class BlockAccumulator {
 public:
  // A segment sum has blocks only for the segments that are listed.
  explicit BlockAccumulator(const Reduction& call, Segments segments = {});

  int64_t block_count() const { return segment_count() * blocks_.count(); }

  // Returns a block with all its terms. A caller may narrow their range, as long as one is left.
  OutputBlock block(int64_t index) const;

  // These count the outputs and the terms of all the blocks together.
  int64_t output_count() const { return segment_count() * call_.kept.size; }
  int64_t term_count() const;

  // What it takes to fetch and to add a term, where one that lies in an array counts as 1.
  int term_cost() const { return reader_.term_cost(); }

  // Sets total i to the reduction of the terms of the block's output i.
  void accumulate(const OutputBlock& block, Tile& tile, Totals& totals) const;

  // Sets sums[i] to the exact sum of the terms of the block's output outputs[i]. This is far slower
  // than `accumulate`, and is meant for the outputs that `finish` leaves in doubt.
  void accumulate_exactly(const OutputBlock& block, std::span<const int> outputs, Tile& tile,
                          LongAccumulator* sums) const;

 private:
  // How the terms are laid before a kernel. The examples sum a dense matrix.
  enum class Method {
    kRows,         // Each output's terms are a row, as in (100, 1000) over axis 1.
    kPacked,       // The rows have 2 or 4 terms and no gaps, as in (1000, 2) over axis 1.
    kColumns,      // Each row has one term of each output, as in (100, 1000) over axis 0.
    kInterleaved,  // Each row has many terms of a few outputs, as in (1000, 3) over axis 0.
  };

  Method choose_method() const;
  Loop make_stream() const;
  int short_run() const;
  Blocks cut_outputs() const;
  int64_t segment_count() const { return call_.ids ? segments_.count() : 1; }
  void list_terms(int64_t begin, int count, int64_t start, int64_t* offsets) const;
  void list_rows_ahead(const OutputBlock& block, int64_t begin, const void** rows) const;

  void add_rows(const OutputBlock& block, Tile& tile, Totals& totals) const;
  void add_packed(const OutputBlock& block, Tile& tile, Totals& totals) const;
  void add_columns(const OutputBlock& block, Tile& tile, Totals& totals, bool resume) const;
  void add_interleaved(const OutputBlock& block, Tile& tile, Totals& totals) const;

  const Reduction& call_;
  const ReduceKernels& kernels_;
  const TileReader reader_;
  const Method method_;
  const Loop stream_;  // All the terms of a block, for the methods that read them as one row.
  const Segments segments_;
  const Blocks blocks_;
  const int longest_row_;
};

}  // namespace jax_ops::cpu
