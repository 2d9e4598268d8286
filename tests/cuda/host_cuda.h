// Enough of CUDA to compile the kernels' source for the host, and to run a grid one block at a
// time.
#pragma once

#include <algorithm>
#include <barrier>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "core/float_mode.h"
#include "cuda/device/kernel.h"

#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)

inline thread_local struct {
  unsigned x;
} blockIdx, threadIdx;

inline thread_local std::barrier<>* block_barrier;
inline void __syncthreads() { block_barrier->arrive_and_wait(); }

// These take turns between two boards, so that none is written while a slower thread reads it.
inline int __syncthreads_or(int vote) {
  static int boards[2][jax_ops::cuda::kBlockThreads];
  static thread_local int turn = 0;
  auto& board = boards[turn ^= 1];
  board[threadIdx.x] = vote;
  __syncthreads();
  return std::ranges::any_of(board, std::identity());
}

inline thread_local std::barrier<>* warp_barrier;
inline thread_local int warp_turn;
inline unsigned long long warp_boards[2][jax_ops::cuda::kBlockThreads];

template <class Word>
Word __shfl_xor_sync(unsigned, Word own, int distance) {
  auto& board = warp_boards[warp_turn ^= 1];
  board[threadIdx.x] = own;
  warp_barrier->arrive_and_wait();
  return Word(board[threadIdx.x ^ distance]);
}

inline int __any_sync(unsigned, int vote) {
  auto& board = warp_boards[warp_turn ^= 1];
  board[threadIdx.x] = vote != 0;
  warp_barrier->arrive_and_wait();
  const auto* first = board + threadIdx.x / 32 * 32;
  return std::any_of(first, first + 32, std::identity());
}

inline void atomicAdd(unsigned long long* sum, unsigned long long term) {
  __atomic_fetch_add(sum, term, __ATOMIC_RELAXED);
}

inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

// A host thread for each CUDA thread. Blocks take turns, since they have one shared memory.
template <class Arguments>
void run_in_threads(void (*kernel)(Arguments), Arguments arguments, unsigned begin, unsigned end) {
  std::barrier<> barrier(jax_ops::cuda::kBlockThreads);
  std::deque<std::barrier<>> warps;
  while (warps.size() * 32 < jax_ops::cuda::kBlockThreads) warps.emplace_back(32);
  std::vector<std::jthread> threads;
  for (unsigned index = 0; index < jax_ops::cuda::kBlockThreads; ++index) {
    threads.emplace_back([&, index] {
      const jax_ops::DefaultFloatMode keep_subnormals;
      block_barrier = &barrier;
      warp_barrier = &warps[index / 32];
      threadIdx.x = index;
      for (blockIdx.x = begin; blockIdx.x < end; ++blockIdx.x) {
        kernel(arguments);
        __syncthreads();
      }
    });
  }
}

template <int kWords, bool kHasBarriers, class Arguments>
void run_blocks(void (*kernel)(Arguments), const void* parameter, unsigned begin, unsigned end) {
  static_assert(sizeof(Arguments) == 8 * kWords, "the host packs another number of words");
  const jax_ops::DefaultFloatMode keep_subnormals;
  Arguments arguments;
  std::memcpy(&arguments, parameter, sizeof arguments);
  if constexpr (kHasBarriers) return run_in_threads(kernel, arguments, begin, end);
  for (blockIdx.x = begin; blockIdx.x < end; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < jax_ops::cuda::kBlockThreads; ++threadIdx.x) {
      kernel(arguments);
    }
  }
}

#define EXPORT_KERNEL(name, words, has_barriers)                                     \
  extern "C" const int words_of_##name = words;                                      \
  extern "C" void run_##name(const void* parameter, unsigned begin, unsigned end) {  \
    run_blocks<words, has_barriers>(jax_ops::baseline::name, parameter, begin, end); \
  }
