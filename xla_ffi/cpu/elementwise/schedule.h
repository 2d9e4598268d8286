// How a program runs over one block: in what order, in which chains, and where its values lie.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "calls/program.h"
#include "cpu/elementwise/chain.h"
#include "cpu/runtime/kernel.h"

namespace jax_ops::cpu {

// How often a value changes. An instruction runs only as often as its operands do.
enum class Rate : unsigned char { kOnce, kPerBlock, kPerElement };

// Operands and results are numbered places. Each has a slot of scratch, but the place of an input
// or an output may be pointed into its array instead. The inputs' come first.
struct Schedule {
  struct Slot {
    int element_size;
    bool is_short;  // It has kPadding elements rather than a block, and only the first counts.
  };
  struct Stage {
    // A spread repeats one element. The operands of kSinCos are x, the sines and the cosines.
    enum class Kind { kKernel, kChain, kSpread, kSinCos } kind;
    Kernel kernel;
    ChainLoop chain;
    int first_step;
    std::array<int, kMaxArity> operands;
    int result;
  };
  struct Output {
    int place;
    bool owns_place;  // Else it is copied from the place of an input, a spread or another output.
  };

  std::vector<Slot> slots;
  std::array<std::vector<Stage>, 3> stages;  // By rate.
  std::vector<Step> steps;
  std::vector<Output> outputs;
  int padding = kPadding;  // A block's arrays must reach to the next multiple of this.
  int element_cost = 0;    // Of its arithmetic, in the time that it takes to move a byte.
};

// Each thread remembers the schedules of the programs that it met lately.
std::shared_ptr<const Schedule> find_schedule(const Program& program, std::span<const Rate> inputs);

}  // namespace jax_ops::cpu
