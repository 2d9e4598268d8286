// The neighbour of x in the direction of y.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

// Floats of one sign are ordered as their bits are. `x` and `y` hold the operands' values.
template <class Bits, FloatVector V>
Bits step_bits(Bits x_bits, Bits y_bits, V x, V y) {
  constexpr auto kSign = uint64_t{1} << (8 * sizeof(typename Bits::Element) - 1);
  Bits next = select((x < y) ^ (x < 0.0), x_bits + 1, x_bits - 1);
  next = select(x == 0.0, (y_bits & kSign) | 1, next);
  next = select((x == y) | isnan(y), y_bits, next);
  return select(isnan(x), x_bits, next);
}

template <FloatVector V>
V nextafter(V x, V y) {
  return from_bits(step_bits(to_bits(x), to_bits(y), x, y));
}
template <NarrowFloat V>
V nextafter(V x, V y) {
  return {step_bits(x.bits, y.bits, to_f32(x), to_f32(y))};
}

JAX_OPS_OP(43, nextafter, 2, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
