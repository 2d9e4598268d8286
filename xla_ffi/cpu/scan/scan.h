// Runs a cumulative sum on the CPU.
#pragma once

#include <memory>

#include "calls/scan.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

std::unique_ptr<Plan> plan_scan(const Scan& scan, int64_t thread_count);

}  // namespace jax_ops::cpu
