// Plans the kernel of a cumulative sum, and its launches.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// It takes what calls/scan.h describes, and scratch bytes as a second output.
Planner plan_scan;

}  // namespace jax_ops::cuda
