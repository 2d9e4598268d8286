// What the host and a kernel agree on.
#pragma once

#include "core/types.h"

namespace jax_ops::cuda {

inline constexpr int kBlockThreads = 256;
inline constexpr int kWarpThreads = 32;
inline constexpr int kWidestAccess = 16;  // In bytes.

// A kernel is made for loops of up to a given rank. That of rank 1 also needs every input to be a
// scalar, or else contiguous.
inline constexpr int kContiguous = 1;
// Up to this rank, the index arithmetic is unrolled.
inline constexpr int kUnrolledRank = 4;

// For 0 <= n < 2^(B - 1), with indices of B bits: n / extent = (n + (n multiplier >> B)) >> shift.
struct Axis {
  int64_t extent;
  uint64_t multiplier;
  int64_t shift;
};

template <int kRank>
struct Input {
  const void* data;  // The element that the loop starts at.
  int64_t strides[kRank];
};

// A kernel's one parameter. Every field has 64 bits, so the host writes it as a list of words.
template <int kInputs, int kOutputs, int kRank>
struct Arguments {
  int64_t size;
  int64_t rank;  // At most kRank.
  Axis axes[kRank];
  Input<kRank> inputs[kInputs];
  void* outputs[kOutputs];
};

// Where an input is transposed, a block takes a tile of the loop: kTileRows of the rows along which
// that input is contiguous, and kTileRowThreads threads' worth of adjacent outputs in each.
inline constexpr int kTileRows = 32, kTileRowThreads = kBlockThreads / kTileRows;

// Axis 0 is that of the columns, and axis 1 that of the rows. Those two count tiles.
template <int kInputs, int kOutputs>
struct TileArguments {
  Arguments<kInputs, kOutputs, kUnrolledRank> loop;
  int64_t columns, rows;
  int64_t output_strides[kUnrolledRank];
};

}  // namespace jax_ops::cuda
