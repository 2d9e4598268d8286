// Chooses the kernel for a call, and packs its arguments.
#pragma once

#include <cstdint>
#include <vector>

#include "core/call.h"
#include "cuda/kernel.h"

namespace jax_ops::cuda {

// CUDA 12.1 raised this from 4 KiB, which only a dozen inputs over five axes or more would pass.
inline constexpr int kParameterLimit = 32764;

// All that a kernel's source depends on, besides the program.
struct Variant {
  int max_rank;             // kContiguous, kUnrolledRank or kMaxRank.
  int index_bits;           // 32 or 64.
  int width;                // Elements to a thread.
  uint64_t uniform_inputs;  // A bit for each input of rank 0.

  bool is_uniform(int input) const { return uniform_inputs >> input & 1; }
};

struct Launch {
  Variant variant;
  unsigned blocks;
  std::vector<uint64_t> arguments;  // As cuda/kernel.h lays them out.
};

// For a positive extent, and indices of 32 or 64 bits.
Axis make_axis(int64_t extent, int index_bits);

// For a kernel whose threads take `width` elements at a time.
Variant choose_variant(const Call& call, int width);
std::vector<uint64_t> pack_arguments(const Call& call, const Variant& variant);

// Roughly, for one element: a cheap op or an array counts as 1.
int code_size(const Call& call);

// For a call that is not empty.
Launch plan_launch(const Call& call);

}  // namespace jax_ops::cuda
