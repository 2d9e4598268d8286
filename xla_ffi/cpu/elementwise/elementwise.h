// Runs an elementwise call on the CPU.
#pragma once

#include <memory>

#include "calls/elementwise.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

std::unique_ptr<Plan> plan_elementwise(const ElementwiseCall& call, int64_t thread_count);

}  // namespace jax_ops::cpu
