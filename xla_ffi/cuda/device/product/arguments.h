// What the host and the kernels of a product agree on.
#pragma once

#include "core/product_order.h"
#include "cuda/device/kernel.h"

namespace jax_ops::cuda {

// The threads of a tiled kernel's block form a square with this side.
inline constexpr int kThreadSide = 16;
static_assert(kThreadSide * kThreadSide == kBlockThreads);

inline constexpr int kMaxBatchRank = 30;

struct ProductAxis {
  int64_t extent;
  int64_t strides[kRoleCount];
};

// A kernel's one parameter. Every field has 64 bits.
struct ProductArguments {
  void* data[kRoleCount];  // Where each array's first element lies.
  ProductAxis rows, columns, inner;
  int64_t size;           // Of the result.
  int64_t block_results;  // In the skinny kernel; it divides kBlockThreads.
  int64_t batch_rank;
  ProductAxis batch[kMaxBatchRank];
};

// A product with few results and many chains takes two launches for each wave of chains. The first
// is a plain product, with the chains as a batch and `sums` as its result. The second adds those.
enum class LongStage : int64_t { kMultiply, kAdd, kAddAndFinish };

struct LongProductArguments {
  ProductArguments product;  // To add, its inner extent is kChainLength for each of the sums.
  LongStage stage;
  const void* sums;  // One result's worth after another, in the accumulator's dtype.
  void* totals;      // Where kAdd leaves its results, for the next wave to start with.
};

// As calls/product_relay.h describes.
struct RelayArguments {
  ProductArguments product;
  int64_t planes;
  const void* state;
  const int32_t* turn;
};

}  // namespace jax_ops::cuda
