// Signs and magnitudes.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <IntegerVector V>
V abs(V x) {
  if constexpr (Signed<typename V::Element>) return select(x < 0, -x, x);
  return x;
}

// As in NumPy, the sign of -0 is +0.
template <Vector V>
V sign(V x) {
  const V positive_or_x = select(x > 0, 1, x + 0);
  if constexpr (!Unsigned<typename V::Element>) return select(x < 0, -1, positive_or_x);
  return positive_or_x;
}

JAX_OPS_OP(32, abs, 1, kCheap);
JAX_OPS_OP(33, sign, 1, kCheap);
JAX_OPS_OP(34, copysign, 2, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
