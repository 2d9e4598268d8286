// Interleaving the two halves of m numbers moves the one at j to 2 j modulo m - 1. So for a block
// of 2^k rows, k such rounds move element c of row r to c 2^k + r, whatever the width.
#include "cpu/rows/packed.h"

#include "lanes/memory.h"

namespace jax_ops::JAX_OPS_ISA {
#ifdef JAX_OPS_SIMD
namespace {

template <class T, bool kToLines>
[[gnu::flatten]] int transpose(std::byte* matrix, int rows, int width, std::byte* lines,
                               int64_t pitch) {
  using V = Vec<T, kRegisterBytes / sizeof(T)>;
  constexpr int kBlock = 2 * V::kCount, kRounds = __builtin_ctz(kBlock);
  alignas(64) T between[2][kBlock * cpu::kWidestPacked];
  const int half = V::kCount * width;
  for (int first = 0; first + kBlock <= rows; first += kBlock) {
    JAX_OPS_UNROLL
    for (int turn = 0; turn < kRounds; ++turn) {
      const int round = kToLines ? turn : kRounds - 1 - turn;
      const bool is_last = round == kRounds - 1;
      T* halves = round == 0 ? reinterpret_cast<T*>(matrix) + first * width : between[round % 2];
      T* mixed = is_last ? reinterpret_cast<T*>(lines) + first : between[(round + 1) % 2];
      for (int column = 0; column < width; ++column, halves += V::kCount) {
        T* const pair = mixed + column * (is_last ? pitch / sizeof(T) : kBlock);
        if constexpr (kToLines) {
          store_parts(pair, load<V>(halves), load<V>(halves + half));
        } else {
          V even, odd;
          load_parts(pair, even, odd);
          store(halves, even), store(halves + half, odd);
        }
      }
    }
  }
  return rows / kBlock * kBlock;
}

}  // namespace

extern constinit const cpu::PackedTable packed_table = {
    {transpose<float, true>, transpose<double, true>},
    {transpose<float, false>, transpose<double, false>}};
#else
extern constinit const cpu::PackedTable packed_table = {};
#endif
}  // namespace jax_ops::JAX_OPS_ISA
