// Plans the kernel of an elementwise call, and its launch.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// It takes what calls/elementwise.h describes.
Planner plan_elementwise;

}  // namespace jax_ops::cuda
