// Plans the kernel of a row function, and its launches.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// It takes what calls/rows.h describes, and scratch bytes as a second output.
Planner plan_rows;

}  // namespace jax_ops::cuda
