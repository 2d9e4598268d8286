// x = 2^k mantissa, with the mantissa centred on 1, in float32 and float64.
#pragma once

#include "math/common/log_core.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
struct FormatOf {
  static constexpr int kFraction = kSame<V, F32> ? 23 : 52;
  static constexpr int kBias = kSame<V, F32> ? 127 : 1023;
  static constexpr double kLeastNormal = kSame<V, F32> ? 0x1p-126 : 0x1p-1022;
};

template <FloatVector V>
struct Centred {
  V k, mantissa;
};

// For positive normal x. The mantissa is in [least, 2 least).
inline Centred<F32> centre_normal(F32 x, double least = kLeastLogMantissa) {
  const I32 bits = reinterpret<int32_t>(x);
  const I32 k = (bits - reinterpret<int32_t>(F32(least))) >> 23;
  return {convert<float>(k), reinterpret<float>(bits - (k << 23))};
}
inline Centred<F64> centre_normal(F64 x, double least = kLeastLogMantissa) {
  const LogSplit split = log_split(x, least);
  return {split.k, split.mantissa};
}

// For positive finite x.
template <FloatVector V>
Centred<V> centre(V x, double least = kLeastLogMantissa) {
  const auto subnormal = x < FormatOf<V>::kLeastNormal;
  if (!any(subnormal)) [[likely]]
    return centre_normal(x, least);
  auto [k, mantissa] = centre_normal(select(subnormal, x * 0x1p54, x), least);
  return {k - select(subnormal, V(54.0), 0.0), mantissa};
}

// The steps from a centred float32 to the s of ln(mantissa) = 2 atanh(s). k waits in float32, where
// it takes half the registers.
struct Widened {
  F32 k;
  F64 value;
};
inline Widened widen(Centred<F32> x) { return {x.k, to_f64(x.mantissa)}; }
inline Widened to_atanh_argument(Widened x) { return {x.k, (x.value - 1.0) / (x.value + 1.0)}; }

// Whether x is outside [low, high), or NaN, for 0 < low < high: one sum and one comparison.
template <FloatVector V>
typename V::Truth outside_positive(V x, double low, double high) {
  using Signed = SignedOfSize<sizeof(typename V::Element)>;
  const auto offset = to_bits(V(-0.0)) - to_bits(V(low));
  return reinterpret<Signed>(to_bits(x) + offset) >
         reinterpret<Signed>(to_bits(V(high)) + offset - 1);
}

}  // namespace jax_ops::JAX_OPS_ISA
