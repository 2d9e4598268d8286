// Plans the kernel of a reduction, and its launches.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// Each takes what calls/reduction.h describes, and scratch bytes as a second output. A segment sum
// has its ids sorted, and a third input that says where each came from.
Planner plan_reduction, plan_map_reduce, plan_segment_sum;

}  // namespace jax_ops::cuda
