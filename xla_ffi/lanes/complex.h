// Complex lanes: the real and imaginary parts in separate vectors.
#pragma once

#include "lanes/float.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
struct Complex {
  V re, im;
};

using C64 = Complex<F32>;
using C128 = Complex<F64>;

template <class V>
concept ComplexVector = OneOf<V, C64, C128>;

template <int kBytes, class V>
Complex<V> select(Mask<kBytes, kLanes> mask, Complex<V> yes, Complex<V> no) {
  return {select(mask, yes.re, no.re), select(mask, yes.im, no.im)};
}

}  // namespace jax_ops::JAX_OPS_ISA
