// Lookups in a table with four float32 to a row.
#pragma once

#include "lanes/float.h"

namespace jax_ops::JAX_OPS_ISA {

struct FloatRow {
  F32 column[4];
};

#ifdef JAX_OPS_SIMD
namespace native {

// In each block of four lanes: runs of kRun lanes from two registers in turn, from lane kStart on.
template <int kRun, int kStart>
constexpr int zipping(int lane) {
  const int run = lane % 4 / kRun;
  return lane / 4 * 4 + kStart + run / 2 * kRun + lane % kRun + run % 2 * kLanes;
}

// Every fourth one of `rows`, end to end.
template <int kBlocks>
auto load_blocks(const float* const* rows) {
  if constexpr (kBlocks == 1) {
    return load<float, 4>(rows[0]);
  } else {
    return join(load_blocks<kBlocks / 2>(rows), load_blocks<kBlocks / 2>(rows + 2 * kBlocks));
  }
}

}  // namespace native

// table[index % kRows], by plain loads and a transpose.
template <int kRows>
FloatRow lookup(const float (&table)[kRows][4], U32 index) {
  using native::shuffle, native::zipping;
  static_assert((kRows & (kRows - 1)) == 0);
  // Moves out of a vector register are slow, so each takes two offsets.
  const auto offsets = Register<uint64_t, kLanes / 2>(((index & (kRows - 1)) << 4).reg);
  const float* rows[kLanes];
  JAX_OPS_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint32_t offset = offsets[lane / 2] >> lane % 2 * 32;
    rows[lane] = reinterpret_cast<const float*>(reinterpret_cast<const char*>(table) + offset);
  }
  const auto blocks = [&](int first) { return native::load_blocks<kLanes / 4>(rows + first); };
  const auto a = blocks(0), b = blocks(1), c = blocks(2), d = blocks(3);
  const auto ab_front = shuffle<kLanes, zipping<1, 0>>(a, b);
  const auto cd_front = shuffle<kLanes, zipping<1, 0>>(c, d);
  const auto ab_back = shuffle<kLanes, zipping<1, 2>>(a, b);
  const auto cd_back = shuffle<kLanes, zipping<1, 2>>(c, d);
  FloatRow row;
  row.column[0].reg = shuffle<kLanes, zipping<2, 0>>(ab_front, cd_front);
  row.column[1].reg = shuffle<kLanes, zipping<2, 2>>(ab_front, cd_front);
  row.column[2].reg = shuffle<kLanes, zipping<2, 0>>(ab_back, cd_back);
  row.column[3].reg = shuffle<kLanes, zipping<2, 2>>(ab_back, cd_back);
  return row;
}
#else
template <int kRows>
FloatRow lookup(const float (&table)[kRows][4], U32 index) {
  const float* row = table[index.reg % kRows];
  return {{row[0], row[1], row[2], row[3]}};
}
#endif

}  // namespace jax_ops::JAX_OPS_ISA
