// Plans the kernel of a product, and its launch.
#pragma once

#include "calls/product.h"
#include "cuda/device/product_arguments.h"
#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// It takes what calls/product.h describes. No choice made here changes a bit of the result.
Planner plan_product, plan_product_relay;

ProductArguments to_arguments(const Product& product);

}  // namespace jax_ops::cuda
