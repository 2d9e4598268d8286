// Plans the kernel of a product, and its launch.
#pragma once

#include "calls/product.h"
#include "cuda/device/product/arguments.h"
#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// It takes what calls/product.h describes. No choice made here changes a bit of the result.
Planner plan_product, plan_product_relay;

// It also takes scratch bytes as a last result, and computes many chains of each result at once.
Planner plan_long_product;

ProductArguments to_arguments(const Product& product);

}  // namespace jax_ops::cuda
