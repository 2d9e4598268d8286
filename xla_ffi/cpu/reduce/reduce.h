// Runs a reduction, a map-reduce or a segment sum on the CPU.
#pragma once

#include "calls/reduction.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

void run_reduction(const Reduction& reduction, const ThreadPool& pool);

}  // namespace jax_ops::cpu
