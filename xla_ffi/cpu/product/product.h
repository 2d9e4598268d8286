// A product on a thread pool.
#pragma once

#include <functional>

#include "calls/product.h"
#include "cpu/runtime/parallel.h"

namespace jax_ops::cpu {

struct Team {
  int64_t threads;
  std::function<void(int64_t count, const std::function<void(int64_t)>& run)> for_each;
};

// The result must not be empty.
void run_product_on(const Team& team, const Product& product);

template <class Pool>
void run_product(const Product& product, Pool& pool) {
  const auto for_each = [&](int64_t count, const auto& run) { for_each_chunk(pool, count, run); };
  run_product_on({std::max<int64_t>(pool.num_threads(), 1), for_each}, product);
}

}  // namespace jax_ops::cpu
