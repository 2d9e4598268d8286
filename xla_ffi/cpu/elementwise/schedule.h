// A schedule says how a program runs over one block of elements: in what order, in which chains
// (chain.h), and where its values lie. For exp(x * y + 1) * sqrt(s), with a scalar s, it has:
//
//   once         a kernel for sqrt(s)
//   per element  a chain that computes x * y + 1 in registers, and stores only the sum
//                a kernel for exp, which is too costly for a chain
//                a chain that multiplies by the root, and stores the result in the output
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

// Operands and results are named by numbered places, starting with those of the inputs. A place is
// a pointer. It points at its own slot of scratch memory, unless the interpreter can point it
// straight into the array of an input or an output.
struct Schedule {
  struct Slot {
    int element_size;
    bool is_short;  // It has kPadding elements rather than a block, and only the first counts.
  };
  struct Stage {
    // A broadcast fills its result with one element. The operands of kSinCos are x, the sines and
    // the cosines.
    enum class Kind { kKernel, kChain, kBroadcast, kSinCos } kind;
    Kernel kernel;
    ChainLoop chain;
    int first_step;
    std::array<int, kMaxArity> operands;
    int result;
  };
  struct Output {
    int place;
    bool owns_place;  // If not, it is copied from the place of an input, a broadcast or another
                      // output.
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
