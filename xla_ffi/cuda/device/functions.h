// Device code: how a GPU spares itself float64 in the functions of shorter floats.
#pragma once

#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

template <class TheOp, class V>
JAX_OPS_RARE V apply_out_of_line(V x) {
  return TheOp::apply(x);
}

// `quick` comes from math/estimates/.
template <class TheOp>
__forceinline__ F32 unless_in_doubt(Rounding<F32> quick, F32 x) {
  if (any(quick.doubtful)) [[unlikely]]
    return apply_out_of_line<TheOp>(x);
  return quick.value;
}

// The complement of the result's bits for each input, or 0 where that is not known yet.
template <class TheOp, NarrowFloat V>
__device__ typename V::Bits remembered[1 << 8 * sizeof(typename V::Bits)];

// An 8- or 16-bit float has few values, so each result is computed once and then looked up. Threads
// that race write the same bits, and one that reads a stale 0 only computes its result again.
template <class TheOp, NarrowFloat V>
__forceinline__ V apply_by_table(V x) {
  typename V::Bits& entry = remembered<TheOp, V>[x.bits.reg];
  V result;
  if (const typename V::Bits known = entry; known != 0) [[likely]] {
    result.bits.reg = ~known;
  } else {
    result = apply_out_of_line<TheOp>(x);
    entry = ~result.bits.reg;
  }
  return result;
}

}  // namespace jax_ops::JAX_OPS_ISA
