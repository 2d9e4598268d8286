// What the host and the kernel of a nest agree on. Every field has 64 bits.
#pragma once

#include "cuda/device/kernel.h"

namespace jax_ops::cuda {

struct NestArray {
  void* data;    // The element that the loop starts at.
  int64_t step;  // Along a row.
  int64_t strides[kUnrolledRank];
};

template <int kArrays>
struct NestArguments {
  int64_t rows, length;
  Axis axes[kUnrolledRank];
  NestArray arrays[kArrays];
};

}  // namespace jax_ops::cuda
