// Runs a row function on the CPU.
#pragma once

#include <memory>

#include "calls/rows.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

std::unique_ptr<Plan> plan_rows(const Rows& rows, int64_t thread_count);

}  // namespace jax_ops::cpu
