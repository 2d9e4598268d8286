// Runs a matrix product on the CPU.
#pragma once

#include <memory>

#include "calls/product.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

// This may exchange the operands of the product.
std::unique_ptr<Plan> plan_product(Product& product, int64_t thread_count);

}  // namespace jax_ops::cpu
