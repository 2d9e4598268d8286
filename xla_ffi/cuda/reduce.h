// Plans the kernel of a reduction, and its launches.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// Each takes what calls/reduction.h describes, and scratch bytes as a second output. A segment sum
// has its ids sorted, and a third input that says where each came from.
Planner plan_reduction, plan_map_reduce, plan_segment_sum;

// Likewise for calls/partial_sum.h. A merge has no scratch.
Planner plan_partial_sum, plan_partial_segment_sum, plan_merge_sums;

}  // namespace jax_ops::cuda
