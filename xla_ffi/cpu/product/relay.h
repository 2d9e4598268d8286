// Runs one shard's turn in a relayed product on the CPU.
#pragma once

#include <memory>

#include "calls/product_relay.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

std::unique_ptr<Plan> plan_product_relay(const ProductRelay& relay, int64_t thread_count);

}  // namespace jax_ops::cpu
