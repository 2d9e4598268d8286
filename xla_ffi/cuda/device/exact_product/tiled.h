// Device code: a block estimates a square tile of an exact product, as product/tiled.h lays it out.
#pragma once

#include "cuda/device/exact_product/terms.h"
#include "cuda/device/product/tiled.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Types, ExactForm kForm>
__forceinline__ void multiply_exactly_tiled(const cuda::ProductArguments& arguments) {
  using Element = ExactElement<Types, kForm>;
  using V = typename Types::V;
  using Sum = If<Element::kDouble || kForm == ExactForm::kCloseEstimate,
                 TrackedSum<Element::kDouble>, RoughSum>;
  constexpr int kSide = cuda::exact_tile_side(dtype_of<V>()), kParts = Element::kParts;
  using TheSlab = Slab<V, kSide>;
  using Tile = ThreadTile<V, kSide>;
  constexpr int kLines = TheSlab::kLines, kDepth = TheSlab::kDepth;
  __shared__ TheSlab a_slab, b_slab;

  const cuda::ProductAxis &rows = arguments.rows, &columns = arguments.columns;
  int64_t index = blockIdx.x;
  const int64_t left = peel(index, (columns.extent + kLines - 1) / kLines) * kLines;
  const int64_t top = peel(index, (rows.extent + kLines - 1) / kLines) * kLines;
  const Place corner = locate_matrix(arguments, index).moved(rows, top).moved(columns, left);

  SlabLoader<Types, kA, kSide> a(arguments, corner, rows, top);
  SlabLoader<Types, kB, kSide> b(arguments, corner, columns, left);
  Sum sums[kSide * kSide][kParts] = {};
  const int64_t depth = arguments.inner.extent;
  a.fetch(depth);
  b.fetch(depth);
  JAX_OPS_KEEP_LOOP
  for (int64_t done = kDepth; done < depth + kDepth; done += kDepth) {
    a.deliver(a_slab);
    b.deliver(b_slab);
    __syncthreads();
    a.fetch(depth - done);
    b.fetch(depth - done);
    JAX_OPS_KEEP_LOOP
    for (int k = 0; k < kDepth; ++k) {
      JAX_OPS_UNROLL
      for (int i = 0; i < kSide * kSide; ++i) {
        Element::for_each_term(a_slab.at[k][Tile::row(i / kSide)],
                               b_slab.at[k][Tile::column(i % kSide)],
                               [&](int part, F64 x, F64 y) { sums[i][part].add(x, y); });
      }
    }
    if (done % kChainLength == 0 || done >= depth) {
      JAX_OPS_UNROLL
      for (int i = 0; i < kSide * kSide * kParts; ++i) sums[i / kParts][i % kParts].end_chain();
    }
    __syncthreads();
  }

  JAX_OPS_UNROLL
  for (int i = 0; i < kSide * kSide; ++i) {
    const int row = Tile::row(i / kSide), column = Tile::column(i % kSide);
    if (top + row < rows.extent && left + column < columns.extent) {
      const SumEstimate totals[] = {sums[i][0].total(depth),
                                    kParts == 2 ? sums[i][kParts - 1].total(depth) : surely(0.0)};
      Element::finish(arguments, corner.moved(rows, row).moved(columns, column), totals);
    }
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
