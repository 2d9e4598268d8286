// Device code: a thread computes one chain at a time. For vectors and tiny matrices, where a tile
// would be mostly empty.
#pragma once

#include "cuda/device/product/terms.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Types>
__forceinline__ typename Types::V compute_chain(const cuda::ProductArguments& arguments,
                                                const Place& start, int depth) {
  constexpr DType kLeft = Types::of(kA), kRight = Types::of(kB);
  constexpr int kWidth =
      cuda::kWidestAccess / (size_of(kLeft) > size_of(kRight) ? size_of(kLeft) : size_of(kRight));
  const cuda::ProductAxis& inner = arguments.inner;
  Chain<typename Types::V> chain = {};
  int k = 0;
  for (; k + kWidth <= depth; k += kWidth) {
    const Place place = start.moved(inner, k);
    Pack<kLeft, kWidth> a;
    Pack<kRight, kWidth> b;
    a.load_run(arguments.data[kA], place.offsets[kA], inner.strides[kA]);
    b.load_run(arguments.data[kB], place.offsets[kB], inner.strides[kB]);
    JAX_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      chain.extend(Types::template widen<kA>(a[i]), Types::template widen<kB>(b[i]));
    }
  }
  for (; k < depth; ++k) {
    const Place place = start.moved(inner, k);
    chain.extend(Types::template read<kA>(arguments, place),
                 Types::template read<kB>(arguments, place));
  }
  return chain.value();
}

// The threads that share a result compute a wave of its chains, and the first adds them in order.
// `chain(place, start, depth)` gives the value of one, and `finish(place, total)` takes the sum.
template <class Types, class ChainValue, class Finish>
__forceinline__ void add_chains_in_order(const cuda::ProductArguments& arguments, ChainValue chain,
                                         Finish finish) {
  using V = typename Types::V;
  __shared__ V chains[cuda::kBlockThreads];

  const int results = int(arguments.block_results), thread = threadIdx.x, rank = thread / results;
  int64_t index = int64_t(blockIdx.x) * results + thread % results;
  const bool exists = index < arguments.size;
  const int64_t column = peel(index, arguments.columns.extent);
  const int64_t row = peel(index, arguments.rows.extent);
  const Place place =
      locate_matrix(arguments, index).moved(arguments.rows, row).moved(arguments.columns, column);

  const int64_t depth = arguments.inner.extent;
  V total = {};
  for (int64_t wave = 0; wave < depth; wave += cuda::kBlockThreads / results * kChainLength) {
    const int64_t start = wave + rank * kChainLength, left = exists ? depth - start : 0;
    chains[thread] =
        left <= 0 ? V() : chain(place, start, left < kChainLength ? int(left) : kChainLength);
    __syncthreads();
    if (rank == 0) {
      for (int i = thread; i < cuda::kBlockThreads; i += results) {
        total = Chain<V>::added(total, chains[i]);
      }
    }
    __syncthreads();
  }
  if (exists && rank == 0) finish(place, total);
}

template <class Types>
__forceinline__ void multiply_skinny(const cuda::ProductArguments& arguments) {
  add_chains_in_order<Types>(
      arguments,
      [&](const Place& place, int64_t start, int depth) {
        return compute_chain<Types>(arguments, place.moved(arguments.inner, start), depth);
      },
      [&](const Place& place, typename Types::V total) { Types::finish(arguments, place, total); });
}

}  // namespace jax_ops::JAX_OPS_ISA
