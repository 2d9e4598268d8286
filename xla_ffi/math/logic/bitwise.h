// Logic on each bit. On bools these are the logical operations.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
concept BitVector = IntegerVector<V> || kIsMask<V>;

template <BitVector V>
V bitwise_and(V x, V y) {
  return x & y;
}
template <BitVector V>
V bitwise_or(V x, V y) {
  return x | y;
}
template <BitVector V>
V bitwise_xor(V x, V y) {
  return x ^ y;
}
template <BitVector V>
V bitwise_not(V x) {
  return ~x;
}

JAX_OPS_OP(80, bitwise_and, 2, kCheap);
JAX_OPS_OP(81, bitwise_or, 2, kCheap);
JAX_OPS_OP(82, bitwise_xor, 2, kCheap);
JAX_OPS_OP(83, bitwise_not, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
