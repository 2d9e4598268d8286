// Device code: how the threads of a block exchange values.
#pragma once

#include "cuda/device/kernel.h"
#include "lanes/vec.h"

namespace jax_ops::JAX_OPS_ISA {

// The value of the thread whose index differs from this one's by the bits of `distance`. Every
// thread of the warp must call it.
template <class T>
__forceinline__ T from_warp(T own, int distance) {
  using Word = If<sizeof(T) % 8 == 0, unsigned long long, unsigned>;
  struct Words {
    Word at[sizeof(T) / sizeof(Word)];
  };
  Words words = __builtin_bit_cast(Words, own);
  JAX_OPS_UNROLL
  for (Word& word : words.at) word = __shfl_xor_sync(~0u, word, distance);
  return __builtin_bit_cast(T, words);
}

// The same at any distance, which all the threads of the block must share.
template <class T>
__forceinline__ T from_block(T own, int distance) {
  if (distance < cuda::kWarpThreads) return from_warp(own, distance);
  __shared__ T posted[cuda::kBlockThreads];
  posted[threadIdx.x] = own;
  __syncthreads();
  const T other = posted[threadIdx.x ^ distance];
  __syncthreads();
  return other;
}

// Each of `size` threads, which lie `spacing` apart, gets the combination of all their values.
template <class T, class Combine>
__forceinline__ T merge_among(int size, int spacing, T own, Combine combine) {
  JAX_OPS_KEEP_LOOP
  for (int half = size >> 1; half > 0; half >>= 1) {
    own = combine(own, from_block(own, half * spacing));
  }
  return own;
}

}  // namespace jax_ops::JAX_OPS_ISA
