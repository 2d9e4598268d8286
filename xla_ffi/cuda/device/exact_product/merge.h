// Device code: each thread merges the shards' totals of one element of an exact product.
#pragma once

#include "cuda/device/kernel.h"
#include "math/common/product_results.h"

namespace jax_ops::JAX_OPS_ISA {

template <Float T, bool kFromAccumulators>
__forceinline__ void merge_exactly(const ExactMerge& arguments) {
  const int64_t index = int64_t(blockIdx.x) * cuda::kBlockThreads + threadIdx.x;
  if (index < arguments.size) merge_shards<T, kFromAccumulators>(arguments, index);
}

}  // namespace jax_ops::JAX_OPS_ISA
