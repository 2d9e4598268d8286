// Runs a reduction, a map-reduce or a segment sum on the CPU.
#pragma once

#include <memory>

#include "calls/reduction.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

std::unique_ptr<Plan> plan_reduction(const Reduction& reduction, int64_t thread_count);

}  // namespace jax_ops::cpu
