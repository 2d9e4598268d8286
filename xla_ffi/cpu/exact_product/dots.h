// Computes single elements of an exact product in long accumulators, which leave no doubt.
#pragma once

#include <span>

#include "calls/exact_product.h"
#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

// Elements that are at most this many rows and columns apart read each of those lines once.
inline constexpr int kDotLines = 16;

// Writes the elements that lie at these offsets. The caller provides the floating-point mode.
void compute_dots(const ExactProduct& product, std::span<const Product::PerRole> elements);

// The same for at most kDotLines elements, with their terms shared among `tasks`.
void compute_long_dots(const ExactProduct& product, std::span<const Product::PerRole> elements,
                       int64_t tasks, const ThreadPool& pool);

}  // namespace jax_ops::cpu
