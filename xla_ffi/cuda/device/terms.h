// Device code: how reductions and scans find, read and write their elements.
#pragma once

#include "cuda/device/loops.h"
#include "cuda/device/reduce_arguments.h"
#include "math/casts/cast.h"

namespace jax_ops::JAX_OPS_ISA {

__forceinline__ int64_t offset_in(const cuda::Strided& loop, int64_t index) {
  int64_t offset = 0;
  int axis = 0;
  JAX_OPS_KEEP_LOOP
  for (; axis < int(loop.rank) - 1; ++axis) {
    const int64_t outer = quotient(index, loop.axes[axis]);
    offset += (index - outer * loop.axes[axis].extent) * loop.strides[axis];
    index = outer;
  }
  return offset + index * loop.strides[axis];
}

// Reads terms and writes results, for the four dtypes of a ReduceTypes.
template <DType kInput, DType kTerm, DType kWorking, DType kResult>
struct TermIo {
  using Element = Stored<kInput>;
  template <int kWidth>
  using PackOf = Pack<kInput, kWidth>;
  using Working = LanesOf<kWorking>;
  using Result = LanesOf<kResult>;

  __forceinline__ static Working convert(LanesOf<kInput> x) {
    return cast<Working>(cast<LanesOf<kTerm>>(x));
  }

  __forceinline__ static Working read(const void* input, int64_t offset) {
    return convert(from_stored<kInput>(static_cast<const Stored<kInput>*>(input)[offset]));
  }

  template <class V>
  __forceinline__ static void write(void* output, int64_t index, V value) {
    static_cast<Stored<kResult>*>(output)[index] = to_stored(cast<Result>(value));
  }
};

// The real number at `offset` of a program's output, where `element(index)` computes an element.
template <class Element>
__forceinline__ auto real_number_at(int64_t offset, Element element) {
  if constexpr (requires { element(offset).im; }) {
    const auto z = element(offset >> 1);
    return offset & 1 ? z.im : z.re;
  } else {
    return element(offset);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
