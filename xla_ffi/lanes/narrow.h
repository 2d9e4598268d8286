// Lanes of 8- and 16-bit floats, and rounding to each float format.
#pragma once

#include "lanes/float.h"

namespace jax_ops::JAX_OPS_ISA {

template <int kExponentBits, int kFractionBits, bool kHasInfinity>
struct Narrow {
  using Bits = UnsignedOfSize<(1 + kExponentBits + kFractionBits) / 8>;
  static constexpr int kFraction = kFractionBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr int kSignShift = kExponentBits + kFractionBits;
  static constexpr int kNaNCode = (1 << kSignShift) - 1;
  // What an overflow becomes: infinity if there is one, and otherwise NaN.
  static constexpr int kOverflowCode = kHasInfinity ? kNaNCode >> kFraction << kFraction : kNaNCode;

  Vec<Bits, kLanes> bits;
};

using F8E4M3FN = Narrow<4, 3, false>;
using F8E5M2 = Narrow<5, 2, true>;
using BF16 = Narrow<8, 7, true>;
using F16 = Narrow<5, 10, true>;

template <class V>
concept NarrowFloat = OneOf<V, F8E4M3FN, F8E5M2, BF16, F16>;

// The formats whose functions are correctly rounded.
template <class V>
concept ShortFloat = NarrowFloat<V> || kSame<V, F32>;

template <NarrowFloat V>
auto to_bits(V x) {
  return x.bits;
}

constexpr float float_power_of_two(int exponent) {
  return __builtin_bit_cast(float, (127 + exponent) << 23);
}

// Exact.
inline F32 to_f32(F32 x) { return x; }
template <NarrowFloat V>
F32 to_f32(V x) {
#ifdef JAX_OPS_NATIVE_FLOAT16
  if constexpr (kSame<V, F16>) {
    F32 result;
    result.reg = native::from_float16(x.bits.reg);
    return result;
  }
#endif
  const U32 bits = convert<uint32_t>(x.bits);
  if constexpr (kSame<V, BF16>) {
    return from_bits(bits << 16);
  } else {
    const U32 code = bits & V::kNaNCode;
    const I32 ordered = reinterpret<int32_t>(code);
    F32 magnitude = from_bits(code << (23 - V::kFraction)) * float_power_of_two(127 - V::kBias);
    magnitude = select(ordered >= V::kOverflowCode, kNaN, magnitude);
    if constexpr (V::kOverflowCode != V::kNaNCode) {
      magnitude = select(ordered == V::kOverflowCode, kInfinity, magnitude);
    }
    return from_bits(to_bits(magnitude) | (bits >> V::kSignShift << 31));
  }
}

// Exact.
inline F64 to_f64(F64 x) { return x; }
inline F64 to_f64(F32 x) { return convert<double>(x); }
template <NarrowFloat V>
F64 to_f64(V x) {
  return to_f64(to_f32(x));
}

// Rounds to nearest, ties to even.
template <NarrowFloat V>
V round_to(F32 x) {
#ifdef JAX_OPS_NATIVE_FLOAT16
  if constexpr (kSame<V, F16>) {
    V result;
    result.bits.reg = native::to_float16(x.reg);
    return result;
  }
#endif
#ifdef JAX_OPS_NATIVE_BFLOAT16
  if constexpr (kSame<V, BF16>) return {native::to_bfloat16(x.reg)};
#endif
  constexpr int kDropped = 23 - V::kFraction;
  const I32 bits = reinterpret<int32_t>(abs(x));
  const I32 below_half = ((1 << (kDropped - 1)) - 1) - ((127 - V::kBias) << 23);
  I32 code = (bits + below_half + ((bits >> kDropped) & 1)) >> kDropped;
  if constexpr (!kSame<V, BF16>) {
    // Adding a float whose last place is the format's least subnormal does the rounding.
    const F32 shifter = float_power_of_two(1 - V::kBias + kDropped);
    const I32 subnormal = reinterpret<int32_t>(abs(x) + shifter) - reinterpret<int32_t>(shifter);
    code = select(abs(x) < float_power_of_two(1 - V::kBias), subnormal, code);
    code = select(code > V::kOverflowCode, V::kOverflowCode, code);
  }
  code = select(isnan(x), V::kNaNCode, code);
  const U32 sign = to_bits(x) >> 31 << V::kSignShift;
  return {convert<typename V::Bits>(reinterpret<uint32_t>(code) | sign)};
}

// Turns a rounded value into the one "rounded to odd": truncated, with the last bit set if anything
// was lost. Rounding that to a format at least two bits shorter equals rounding the exact value.
template <FloatVector V, class Truth>
V to_odd(V rounded, Truth inexact, Truth rounded_away_from_zero) {
  const auto bits = to_bits(rounded);
  const auto truncated = bits + select(rounded_away_from_zero, ~decltype(bits)(0), 0);
  return from_bits(truncated | select(inexact, decltype(bits)(1), 0));
}

// Rounds once, to nearest, ties to even.
template <class V>
V round_to(F64 x) {
  if constexpr (kSame<V, F64>) {
    return x;
  } else if constexpr (kSame<V, F32>) {
    return convert<float>(x);
#ifdef JAX_OPS_NATIVE_FLOAT64_TO_16_BITS
  } else if constexpr (kSame<V, F16>) {
    return {native::to_float16(x.reg)};
  } else if constexpr (kSame<V, BF16>) {
    return {native::to_bfloat16(x.reg)};
#endif
  } else {
    const F32 rounded = convert<float>(x);
    const F64 back = to_f64(rounded);
    return round_to<V>(to_odd(rounded, back != x, abs(back) > abs(x)));
  }
}

template <int kBytes, NarrowFloat V>
V select(Mask<kBytes, kLanes> mask, V yes, V no) {
  return {select(mask, yes.bits, no.bits)};
}

}  // namespace jax_ops::JAX_OPS_ISA
