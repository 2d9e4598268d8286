// Runs a call in blocks that fit L1: each instruction is one kernel over the block.
#pragma once

#include <optional>
#include <vector>

#include "core/call.h"
#include "cpu/kernel.h"
#include "cpu/tiling.h"

namespace jax_ops::cpu {

class Interpreter {
 public:
  explicit Interpreter(const Call& call);

  // The loop is cut into pieces: blocks, or tiles of blocks if an input is transposed.
  int64_t piece_count() const;

  // A rough cost of the whole call, in the time that it takes to move a byte.
  double cost() const { return double(call_.loop.size) * element_cost_; }

  // Computes pieces `first` to `last`, exclusive. Threads may run disjoint ranges at once.
  void run(int64_t first, int64_t last) const;

 private:
  enum class Access {
    kContiguous,  // Read where it lies.
    kRepeating,   // A scalar or a short row, spread over its slot once.
    kStrided,     // Gathered for each block.
    kTransposed,  // Gathered for each tile.
    kOverwritten  // Copied for each block, before any result lands on it.
  };
  struct Input {
    Access access;
    int64_t period;
    int slot;  // The first of those that it has to itself.
  };
  struct Step {
    Kernel kernel;
    int slot;    // Holds its result, unless that goes straight to an output.
    int output;  // -1 if none.
  };
  class Scratch;

  void plan_inputs();
  void plan_steps();
  void spread(int input, int64_t longest_block, Scratch& scratch) const;
  const std::byte* fetch(int input, int64_t begin, int64_t count, Scratch& scratch) const;
  void run_block(int64_t begin, int64_t count, Scratch& scratch) const;
  void run_range(int64_t begin, int64_t end, Scratch& scratch) const;
  void run_tile(const Tile& tile, Scratch& scratch) const;

  const Call& call_;
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  int64_t block_size_;  // In elements.
  std::optional<Tiling> tiling_;
  int slot_count_ = 0;
  int64_t element_cost_ = 0;
};

}  // namespace jax_ops::cpu
