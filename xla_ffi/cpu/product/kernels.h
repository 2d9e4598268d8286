// The inner loops of products, which cpu/product/product.simd.cc defines for each instruction set.
#pragma once

#include <stdint.h>

#include "cpu/runtime/kernel.h"

namespace jax_ops::cpu {

// Elements that lie in memory as a matrix. The strides are in elements.
struct Grid {
  const char* data;
  int64_t row_stride, column_stride;
};

// The most rows that a tile has. It is even, since a complex row counts as two.
inline constexpr int kMaxTileRows = 6;

// The most lanes that `add_chains` takes.
inline constexpr int kMaxChainLanes = 1024;

// Matrices that lie `stride` elements apart.
struct Stack {
  Grid first;
  int64_t stride;
};

inline constexpr int kMostSmallDepth = 8;

// For one accumulator dtype. All but `scale` see a complex number as two real elements, and `depth`
// is at most the length of a chain.
struct AccumulatorKernels {
  int tile_rows, tile_columns;

  // Lays b out for `add_panel`: for each column of tiles, `depth` rows and then a gap.
  void (*pack)(Grid b, int depth, int columns, void* packed);

  // totals[i, j] += the chain of a_rows[i][k * step] * b[k, j]. It writes whole tiles, so `totals`
  // needs an even number of rows, and `pitch` must cover whole tiles.
  void (*add_panel)(const char* const* a_rows, int64_t step, int rows, const void* packed,
                    int depth, int columns, void* totals, int64_t pitch);

  // totals[i] += the chain of a[i, k] * b[i, k].
  void (*add_chains)(Grid a, Grid b, int lanes, int depth, void* totals);

  // result[n] = a[n] @ b[n] for `count` real matrices, one after another. It is indexed by the
  // depth less one.
  void (*multiply_small[kMostSmallDepth])(Stack a, Stack b, Stack result, int count, int rows,
                                          int columns);

  // totals[i] += (re_re - im_im, re_im + im_re), each taken at i * stride.
  void (*add_parts)(const char* const (&parts)[4], int stride, int count, void* totals);

  // totals[j] += terms[i, j] for each i in turn.
  void (*add_rows)(const void* terms, int rows, int columns, void* totals);

  Kernel scale;  // Of the total, c, alpha and beta.

  // As `add_panel`, but `totals` holds chains, and these take in the terms.
  decltype(add_panel) extend_panel;
};

// Each column of tiles is a cache line longer than needed, to spread them over the cache's sets.
inline constexpr int kPanelGapBytes = 64;

// Copies a matrix to one with the given strides, in elements.
using CopyKernel = void (*)(Grid from, int rows, int columns, char* to, int64_t row_stride,
                            int64_t column_stride);

struct ProductKernels {
  AccumulatorKernels accumulators[kDTypeCount];  // Null for the other dtypes.
  CopyKernel copy[5];                            // For elements of 1, 2, 4, 8 and 16 bytes.
};

}  // namespace jax_ops::cpu
