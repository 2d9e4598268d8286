// Runs a cumulative sum on the CPU.
#pragma once

#include "calls/scan.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

void run_scan(const Scan& scan, const ThreadPool& pool);

}  // namespace jax_ops::cpu
