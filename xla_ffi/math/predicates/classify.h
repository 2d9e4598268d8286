// What kind of number x is. The float overloads come with the lanes.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

template <IntegerVector V>
typename V::Truth isnan(V) {
  return {};
}
template <IntegerVector V>
typename V::Truth isinf(V) {
  return {};
}
template <IntegerVector V>
typename V::Truth isfinite(V) {
  return ~typename V::Truth{};
}
template <IntegerVector V>
typename V::Truth signbit(V x) {
  if constexpr (Signed<typename V::Element>) return x < 0;
  return {};
}

JAX_OPS_OP(66, isnan, 1, kCheap);
JAX_OPS_OP(67, isinf, 1, kCheap);
JAX_OPS_OP(68, isfinite, 1, kCheap);
JAX_OPS_OP(69, signbit, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
