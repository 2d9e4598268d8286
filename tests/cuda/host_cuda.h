// Enough of CUDA to compile the kernels' source for the host, and to run a grid one thread at a
// time.
#pragma once

#include <cstdint>
#include <cstring>

#include "cpu/float_mode.h"
#include "cuda/kernel.h"

#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)

inline thread_local struct {
  unsigned x;
} blockIdx, threadIdx;

inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

template <int kWords, class Arguments>
void run_blocks(void (*kernel)(Arguments), const void* parameter, unsigned begin, unsigned end) {
  static_assert(sizeof(Arguments) == 8 * kWords, "the host packs another number of words");
  const jax_ops::cpu::DefaultFloatMode keep_subnormals;
  Arguments arguments;
  std::memcpy(&arguments, parameter, sizeof arguments);
  for (blockIdx.x = begin; blockIdx.x < end; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < jax_ops::cuda::kBlockThreads; ++threadIdx.x) {
      kernel(arguments);
    }
  }
}

#define EXPORT_KERNEL(name, words)                                                  \
  extern "C" void run_##name(const void* parameter, unsigned begin, unsigned end) { \
    run_blocks<words>(jax_ops::baseline::name, parameter, begin, end);              \
  }
