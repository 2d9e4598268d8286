// Cheaper first stages of correct rounding, for functions that do part of their work in float32.
#pragma once

#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

struct Estimate {
  F64 value;
  // The lanes left to the float64 kernel. They must include any where the value is wrong, or is
  // subnormal in float32 and not all but exact there.
  Mask32 declined;
};

// `quick` where it is sure, and the later stages elsewhere.
template <F64 (*kFloat64)(F64), Pair (*kPrecise)(F64), ShortFloat V>
V settled(Rounding<V> quick, V x) {
  if (any(quick.doubtful)) [[unlikely]] {
    return select(quick.doubtful, settle_doubt<kFloat64, kPrecise>(x), quick.value);
  }
  return quick.value;
}

// A normal float32 drops 29 bits of y, and is in doubt where those are near one half.
template <int kGoodBits>
Mask32 near_float32_tie(F64 y) {
  constexpr uint32_t kMargin = 1u << (53 - kGoodBits);
  const U32 dropped = convert<uint32_t>(to_bits(y));
  return ((dropped + ((1u << 28) + kMargin)) & ((1u << 29) - 2 * kMargin)) == 0;
}

// As `correctly_rounded`, from an estimate that takes float32 and may decline lanes.
template <Estimate (*kEstimate)(F32), int kGoodBits, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64),
          ShortFloat V>
V quickly_rounded(V x) {
  if constexpr (kSame<V, F32>) {
    const auto [y, declined] = kEstimate(x);
    return settled<kFloat64, kPrecise, V>(
        {round_to<F32>(y), near_float32_tie<kGoodBits>(y) | declined}, x);
  } else {
    const auto [y, declined] = kEstimate(to_f32(x));
    const auto [value, doubtful] = try_rounding<V, kGoodBits>(y);
    return settled<kFloat64, kPrecise, V>(
        {value, doubtful | resize<sizeof(typename V::Bits)>(declined)}, x);
  }
}

// Rounds hi + factor * correction, where the correction is within `error`. NaN is not in doubt.
inline Rounding<F32> try_correction(F32 hi, F32 factor, F32 correction, float error) {
  const F32 low = fma(factor, correction - error, hi);
  return {low, low < fma(factor, correction + error, hi)};
}

}  // namespace jax_ops::JAX_OPS_ISA
