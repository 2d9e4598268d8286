// The kernel of a reduction or scan, and its launches.
#pragma once

#include <span>
#include <vector>

#include "core/array.h"
#include "cuda/source.h"

namespace jax_ops::cuda {

struct Stages {
  struct Launch {
    unsigned blocks;
    std::vector<uint64_t> arguments;  // As cuda/reduce_arguments.h lays them out.
  };

  Source source;
  std::vector<Launch> launches;  // In order. None if there are no outputs.
};

// Each takes what core/reduction.h describes, and scratch bytes as a second output. A segment sum
// has its ids sorted, and a third input that says where each came from. They throw
// std::invalid_argument on any fault.
using Planner = Stages(std::span<const int64_t> words, std::span<const Array> inputs,
                       std::span<const Array> outputs);
Planner plan_reduction, plan_map_reduce, plan_segment_sum, plan_scan;

}  // namespace jax_ops::cuda
