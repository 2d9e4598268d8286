// max(x, 0), which keeps a NaN and takes -0 to +0.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <Vector V>
V relu(V x) {
  return select(x <= 0, 0, x);
}

JAX_OPS_OP(260, relu, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
