// The kernel of a product, and its launch.
#pragma once

#include "cuda/plan.h"

namespace jax_ops::cuda {

// Takes what core/product.h describes. No choice made here changes a bit of the result.
Planner plan_product;

}  // namespace jax_ops::cuda
