// Runs a matrix product on the CPU.
#pragma once

#include "calls/product.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

void run_product(const Product& product, const ThreadPool& pool);

}  // namespace jax_ops::cpu
