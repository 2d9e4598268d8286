// Shifts. A count of the width or more, or a negative one, shifts every bit out.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <IntegerVector V>
inline constexpr int kLastBit = 8 * sizeof(typename V::Element) - 1;

template <IntegerVector V>
auto is_within_width(V count) {
  return (count & ~kLastBit<V>) == 0;
}

template <IntegerVector V>
V left_shift(V x, V count) {
  return select(is_within_width(count), x << (count & kLastBit<V>), 0);
}

template <IntegerVector V>
V right_shift(V x, V count) {
  if constexpr (Signed<typename V::Element>) {
    return x >> select(is_within_width(count), count, kLastBit<V>);
  }
  return select(is_within_width(count), x >> (count & kLastBit<V>), 0);
}

JAX_OPS_OP(84, left_shift, 2, kCheap);
JAX_OPS_OP(85, right_shift, 2, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
