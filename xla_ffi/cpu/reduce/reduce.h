// Reductions and scans on a thread pool.
#pragma once

#include "calls/reduction.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

void run_reduction(const Reduction& reduction, const Workers& workers);
void run_scan(const Scan& scan, const Workers& workers);

}  // namespace jax_ops::cpu
