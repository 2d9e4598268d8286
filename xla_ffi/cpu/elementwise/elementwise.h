// Runs an elementwise call on the CPU.
#pragma once

#include "calls/elementwise.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

void run_elementwise(const ElementwiseCall& call, const ThreadPool& pool);

}  // namespace jax_ops::cpu
