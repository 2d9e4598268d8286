// Device code: a product whose chains are shared out over the whole GPU.
#pragma once

#include "cuda/device/product/skinny.h"
#include "cuda/device/product/tiled.h"

namespace jax_ops::JAX_OPS_ISA {

// `Plain` are the types of the product that gives the chains. kSide is 0 if that is skinny.
template <class Types, class Plain, int kSide>
__forceinline__ void multiply_long(const cuda::LongProductArguments& arguments) {
  using V = typename Types::V;
  const cuda::ProductArguments& product = arguments.product;
  if (arguments.stage == cuda::LongStage::kMultiply) {
    if constexpr (kSide == 0) {
      return multiply_skinny<Plain>(product);
    } else {
      return multiply_tiled<Plain, kSide>(product);
    }
  }
  add_chains_in_order<Types>(
      product,
      [&](const Place& place, int64_t start, int) {
        const int64_t chain = uint64_t(start) / kChainLength;
        return static_cast<const V*>(arguments.sums)[chain * product.size + place.offsets[kResult]];
      },
      [&](const Place& place, V total) {
        if (arguments.stage == cuda::LongStage::kAdd) {
          static_cast<V*>(arguments.totals)[place.offsets[kResult]] = total;
        } else {
          Types::finish(product, place, total);
        }
      });
}

}  // namespace jax_ops::JAX_OPS_ISA
