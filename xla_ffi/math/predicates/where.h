// x where the condition holds, and y elsewhere.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <int kBytes, int N, class V>
V where(Mask<kBytes, N> condition, V x, V y) {
  if constexpr (kIsMask<V>) {
    return (condition & x) | (~condition & y);
  } else {
    return select(condition, x, y);
  }
}

JAX_OPS_OP(70, where, 3, kSelect);

}  // namespace jax_ops::JAX_OPS_ISA
