// Plans a nest for CUDA.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// It takes what calls/nest.h describes.
Planner plan_nest;

}  // namespace jax_ops::cuda
