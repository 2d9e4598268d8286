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

// A normal float32 drops the last 29 bits of a float64, and is in doubt where those are near one
// half.
template <int kGoodBits>
Mask32 near_float32_tie(U32 low_words) {
  constexpr uint32_t kMargin = 1u << (53 - kGoodBits);
  return ((low_words + ((1u << 28) + kMargin)) & ((1u << 29) - 2 * kMargin)) == 0;
}

// Every other word of two registers, without crossing their 128-bit groups.
constexpr int even_words_by_group(int lane) {
  return lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2 * kLanes;
}

// The low 32 bits of each lane, in any order: on AVX2, a tenth of a kernel's time goes to ordering.
inline U32 unordered_low_words(F64 y) {
#ifdef JAX_OPS_SIMD
  using Words = Register<float, kLanes>;
  F32 words;
  words.reg = native::shuffle<kLanes, even_words_by_group>(Words(y.low.reg), Words(y.high.reg));
  return to_bits(words);
#else
  return convert<uint32_t>(to_bits(y));
#endif
}

// As `correctly_rounded`, from an estimate that takes float32 and may decline lanes.
template <Estimate (*kEstimate)(F32), int kGoodBits, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64),
          ShortFloat V>
V quickly_rounded(V x) {
  if constexpr (kSame<V, F32>) {
    auto [y, declined] = kEstimate(x);
    const F32 value = round_to<F32>(y);
    if (any(near_float32_tie<kGoodBits>(unordered_low_words(y)) | declined)) [[unlikely]] {
      const Mask32 doubtful = near_float32_tie<kGoodBits>(convert<uint32_t>(to_bits(y))) | declined;
      return select(doubtful, settle_doubt<kFloat64, kPrecise>(x), value);
    }
    return value;
  } else {
    auto [y, declined] = kEstimate(to_f32(x));
    auto [value, doubtful] = try_rounding<V, kGoodBits>(y);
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
