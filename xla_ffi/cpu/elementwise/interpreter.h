// Runs a call in blocks that fit L1: it finds each block's inputs, and takes it through the
// schedule.
#pragma once

#include <optional>
#include <vector>

#include "calls/elementwise.h"
#include "cpu/elementwise/schedule.h"
#include "cpu/memory/gather.h"
#include "cpu/memory/tiling.h"

namespace jax_ops::cpu {

class Interpreter {
 public:
  // An interpreter is planned for one of its three entry points.
  enum class Use {
    kPieces,  // `run` writes the outputs of an elementwise call.
    kRanges,  // `evaluate` computes one range of terms for a reduction.
    kRuns,    // `evaluate` computes many short runs of terms.
  };

  // Below this many elements, the calls for each block would cost more than L2 does.
  static constexpr int kShortestBlock = 256;

  Interpreter(const ElementwiseCall& call, Use use);

  // A rough cost of an element, in the time that it takes to move a byte.
  int element_cost() const { return element_cost_; }
  int64_t block_size() const { return block_size_; }

  // The loop is cut into pieces: blocks, or tiles of blocks if an input is transposed.
  int64_t piece_count() const;

  // Computes pieces `first` to `last`, exclusive. Threads may run disjoint ranges at once.
  void run(int64_t first, int64_t last) const;

  // These write a program's one output to `to`, and may write kWidestGroup elements more. They need
  // the default floating-point mode. The runs are laid end to end, and fit in a block.
  void evaluate(Run range, std::byte* to) const;
  void evaluate(std::span<const Run> runs, std::byte* to) const;

 private:
  // How the elements of an input reach a block.
  enum class Access {
    kScalar,       // Read where it lies.
    kScalarInRow,  // Likewise, since no block spans two rows.
    kContiguous,   // Read where it lies, but for a ragged end.
    kRepeating,    // A short row, repeated over its slot once.
    kStrided,      // Gathered for each block, unless its elements happen to be adjacent.
    kTransposed,   // Gathered for each tile.
    kOverwritten   // Copied for each block, before any result lands on it.
  };
  struct Input {
    Access access;
    int64_t period;
    int64_t size;  // Of its array, in elements.
  };
  class Scratch;

  void plan_inputs(Use use);
  bool is_one_stream() const;
  void plan_blocks(Use use);
  void plan_slots();
  int64_t padded(int64_t count) const;
  int64_t computed(int64_t count) const;
  int64_t slot_bytes(size_t slot) const;
  Scratch& prepare() const;
  void run_stages(Rate rate, int64_t count, Scratch& scratch) const;
  std::byte* copy_padded(const std::byte* from, int size, int64_t count, std::byte* slot) const;
  std::byte* fetch(int input, Run block, Scratch& scratch) const;
  void compute(int64_t count, std::byte* const* outputs, bool has_room, Scratch& scratch) const;
  int64_t block_length(int64_t begin, int64_t end) const;
  void run_range(int64_t begin, int64_t end, Scratch& scratch) const;
  void run_tile(const TransposedTile& tile, Scratch& scratch) const;

  const ElementwiseCall& call_;
  const uint64_t serial_number_;
  const std::optional<Tiling> tiling_;
  std::vector<Input> inputs_;
  std::shared_ptr<const Schedule> schedule_;
  bool keeps_to_rows_ = false;  // Whether each block ends with its row.
  bool overwrites_ = false;     // Whether an output lies on an input.
  int64_t block_size_;          // In elements.
  int element_cost_ = 0;
  std::vector<size_t> slot_lines_;  // The line of scratch at which each slot starts, and the end.
};

}  // namespace jax_ops::cpu
