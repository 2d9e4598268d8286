// x y + z, rounded once.
#pragma once

#include "math/common/op.h"
#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {

// The product is exact in float64, but its sum with z need not be.
template <NarrowFloat V>
V fma(V x, V y, V z) {
  return round_to<V>(to_odd(exact_sum(to_f64(x) * to_f64(y), to_f64(z))));
}

JAX_OPS_OP(31, fma, 3, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
