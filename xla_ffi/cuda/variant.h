// Chooses the loop that runs a program, and packs its arguments.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "calls/elementwise.h"
#include "cuda/device/kernel.h"

namespace jax_ops::cuda {

// CUDA 12.1 raised this from 4 KiB, which only a dozen inputs over five axes or more would pass.
inline constexpr int kParameterLimit = 32764;

// All that a kernel's source depends on, besides the program.
struct Variant {
  int max_rank;                    // kContiguous, kUnrolledRank or kMaxRank.
  int index_bits;                  // 32 or 64.
  int width;                       // Elements to a thread.
  uint64_t uniform_inputs;         // A bit for each input of rank 0.
  uint64_t transposed_inputs = 0;  // If there are any, the loop is cut into tiles.

  bool is_uniform(int input) const { return uniform_inputs >> input & 1; }
  bool is_transposed(int input) const { return transposed_inputs >> input & 1; }
};

// Prepares the division by a positive extent, for indices of 32 or 64 bits.
Axis make_axis(int64_t extent, int index_bits);

// Chooses how many elements a thread of an elementwise kernel takes.
int choose_width(const ElementwiseCall& call);

// Chooses the loop of a kernel whose threads take `width` elements at a time. No address affects
// the choice.
Variant choose_variant(const ElementwiseCall& call, int width);

// Packs the arguments as cuda/device/kernel.h lays them out.
std::vector<uint64_t> pack_arguments(const ElementwiseCall& call, const Variant& variant);

// Estimates the size of the code for one element. A cheap op or an array counts as 1.
int code_size(const Program& program);

// Two keys are equal only if the sources of the two kernels would be.
std::string program_key(const Program& program, const Variant& variant);

}  // namespace jax_ops::cuda
