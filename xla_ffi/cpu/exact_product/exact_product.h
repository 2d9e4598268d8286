// Runs the calls of exact products on the CPU.
#pragma once

#include <memory>

#include "calls/exact_product.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

// This may exchange the operands of the product.
std::unique_ptr<Plan> plan_exact_product(ExactProduct& product, int64_t thread_count);

std::unique_ptr<Plan> plan_exact_merge(const ExactMerge& merge, int64_t thread_count);

}  // namespace jax_ops::cpu
