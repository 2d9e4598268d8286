// Device code: one shard's turn in a relayed product. calls/product_relay.h describes the state.
#pragma once

#include "core/product_turn.h"
#include "cuda/device/product/tiled.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Types, int kSide>
__forceinline__ void multiply_relay(const cuda::RelayArguments& arguments) {
  using V = typename Types::V;
  // A chain is a sum in V, or for complex numbers two of them, so it lies in the planes as it is.
  struct Planes {
    V at[sizeof(Chain<V>) / sizeof(V)];
  };
  constexpr int kChainPlanes = sizeof(Planes) / sizeof(V);
  const cuda::ProductArguments& product = arguments.product;
  const bool carries_chains = arguments.planes > 1;

  BlockTile<Types, kSide> tile(product);
  tile.for_each_result([&](const Place& place, V& total, Chain<V>& chain) {
    const V* state = static_cast<const V*>(arguments.state) + place.offsets[kResult];
    total = state[0];
    if (!carries_chains) return;
    Planes planes;
    for (int i = 0; i < kChainPlanes; ++i) planes.at[i] = state[(1 + i) * product.size];
    chain = __builtin_bit_cast(Chain<V>, planes);
  });

  const Turn turn(arguments.turn, product.inner.extent, carries_chains);
  JAX_OPS_KEEP_LOOP
  for (int is_head = 1; is_head >= 0; --is_head) {
    const int64_t rest = turn.body + turn.tail;
    tile.take_terms(is_head ? 0 : turn.head, is_head ? turn.head : rest);
    if (is_head ? turn.ends_head : turn.tail == 0 && rest % kChainLength != 0) tile.end_chains();
    __syncthreads();  // The next terms go where others may still be reading.
  }

  tile.for_each_result([&](const Place& place, V& total, Chain<V>& chain) {
    V* state = static_cast<V*>(product.data[kResult]) + place.offsets[kResult];
    state[0] = total;
    if (!carries_chains) return;
    const Planes planes = __builtin_bit_cast(Planes, chain);
    for (int i = 0; i < kChainPlanes; ++i) state[(1 + i) * product.size] = planes.at[i];
  });
}

}  // namespace jax_ops::JAX_OPS_ISA
