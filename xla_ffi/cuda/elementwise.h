// The kernel of an elementwise call, and its launch.
#pragma once

#include "cuda/plan.h"

namespace jax_ops::cuda {

// Takes what core/call.h describes.
Planner plan_elementwise;

}  // namespace jax_ops::cuda
