// Runs a call in blocks that fit L1: each instruction is one kernel over the block.
#pragma once

#include <vector>

#include "core/call.h"
#include "cpu/kernel.h"

namespace jax_ops::cpu {

class Interpreter {
 public:
  explicit Interpreter(const Call& call);

  // Elements in a block.
  int64_t block_size() const { return block_size_; }

  // A rough cost of one element, in the time that it takes to move a byte.
  int64_t cost() const { return cost_; }

  // Computes elements `begin` to `end`. Threads may run disjoint ranges at once.
  void run(int64_t begin, int64_t end) const;

 private:
  enum class Access {
    kContiguous,  // Read where it lies.
    kRepeating,   // A scalar or a short row, spread over its slot once.
    kStrided,     // Gathered for each block.
    kOverwritten  // Copied for each block, before any result lands on it.
  };
  struct Input {
    Access access;
    int64_t period;
  };
  struct Step {
    Kernel kernel;
    int slot;    // Holds its result, unless that goes straight to an output.
    int output;  // -1 if none.
  };
  class Scratch;

  void plan_steps();
  void spread(int input, int64_t longest_block, Scratch& scratch) const;
  const std::byte* fetch(int input, int64_t begin, int64_t count, Scratch& scratch) const;
  void run_block(int64_t begin, int64_t count, Scratch& scratch) const;

  const Call& call_;
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  int slot_count_;
  int64_t block_size_;
  int64_t cost_ = 0;
};

}  // namespace jax_ops::cpu
