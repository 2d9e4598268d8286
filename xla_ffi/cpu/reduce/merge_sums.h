// Merges and rounds the partial sums of several devices, on the CPU.
#pragma once

#include <memory>

#include "calls/partial_sum.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

std::unique_ptr<Plan> plan_merge_sums(const MergeSums& merge, int64_t thread_count);

}  // namespace jax_ops::cpu
