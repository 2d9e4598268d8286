// Building complex numbers and taking them apart. A real is its own real part and conjugate.
#pragma once

#include "math/common/op.h"

// These are written for any lane type, so including them gives them their complex kernels.
#include "math/casts/cast.h"
#include "math/predicates/where.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
Complex<V> complex(V re, V im) {
  return {re, im};
}

template <Vector V>
V real(V x) {
  return x;
}
template <class V>
V real(Complex<V> z) {
  return z.re;
}

template <Vector V>
V imag(V) {
  return 0;
}
template <class V>
V imag(Complex<V> z) {
  return z.im;
}

template <Vector V>
V conj(V x) {
  return x;
}
template <class V>
Complex<V> conj(Complex<V> z) {
  return {z.re, -z.im};
}

JAX_OPS_OP(300, complex, 2, kCheap);
JAX_OPS_OP(301, real, 1, kCheap);
JAX_OPS_OP(302, imag, 1, kCheap);
JAX_OPS_OP(303, conj, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
