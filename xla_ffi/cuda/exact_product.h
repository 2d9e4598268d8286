// Plans the kernels of exact products, and their launches.
#pragma once

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// They take what calls/exact_product.h describes.
Planner plan_exact_product, plan_exact_merge;

}  // namespace jax_ops::cuda
