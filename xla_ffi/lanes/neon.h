// NEON, which every 64-bit Arm CPU has.
#pragma once

#include <arm_neon.h>

#define JAX_OPS_ISA neon
#define JAX_OPS_NATIVE_FLOAT16

namespace jax_ops::JAX_OPS_ISA {
inline constexpr int kRegisterBytes = 16;
}

#include "lanes/simd.h"

namespace jax_ops::JAX_OPS_ISA::native {

using Floats = Register<float, 4>;

inline Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
inline Doubles fma(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
inline Floats sqrt(Floats x) { return vsqrtq_f32(x); }
inline Doubles sqrt(Doubles x) { return vsqrtq_f64(x); }
inline Floats rint(Floats x) { return vrndnq_f32(x); }
inline Doubles rint(Doubles x) { return vrndnq_f64(x); }
inline Floats floor(Floats x) { return vrndmq_f32(x); }
inline Doubles floor(Doubles x) { return vrndmq_f64(x); }
inline Floats trunc(Floats x) { return vrndq_f32(x); }
inline Doubles trunc(Doubles x) { return vrndq_f64(x); }

// Arm's own minimum and maximum order -0 below 0, and treat a NaN in a as they do one in b.
inline Floats min(Floats a, Floats b) { return a < b ? a : b; }
inline Doubles min(Doubles a, Doubles b) { return a < b ? a : b; }
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }
inline Doubles max(Doubles a, Doubles b) { return a > b ? a : b; }

template <class R>
bool any(R mask) {
  if constexpr (sizeof mask == 16) {
    const auto words = uint32x4_t(mask);
    return uint64x2_t(vpmaxq_u32(words, words))[0] != 0;
  } else {
    return __builtin_bit_cast(UnsignedOfSize<sizeof mask>, mask) != 0;
  }
}

inline Floats from_float16(Register<uint16_t, 4> x) {
  return vcvt_f32_f16(vreinterpret_f16_u16(x));
}
inline Register<uint16_t, 4> to_float16(Floats x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }

inline auto widen(Register<float, 2> x) { return Doubles(vcvt_f64_f32(x)); }
inline auto widen(Register<int32_t, 2> x) { return Register<int64_t, 2>(vmovl_s32(x)); }
inline auto widen(Register<uint32_t, 2> x) { return Register<uint64_t, 2>(vmovl_u32(x)); }
inline auto widen(Register<int16_t, 4> x) { return Register<int32_t, 4>(vmovl_s16(x)); }
inline auto widen(Register<uint16_t, 4> x) { return Register<uint32_t, 4>(vmovl_u16(x)); }
inline auto widen(Register<int8_t, 8> x) { return Register<int16_t, 8>(vmovl_s8(x)); }
inline auto widen(Register<uint8_t, 8> x) { return Register<uint16_t, 8>(vmovl_u8(x)); }

// A long integer reaches float32 by way of float64, and must not be rounded twice. So past 2^53,
// its low 11 bits shrink to one that says whether any was set.
template <class R>
R fit_float64(R x) {
  const auto bits = Indices(x), magnitude = x > 0 ? bits : -bits;
  return R(magnitude >> 53 == 0 ? bits : (bits | ((bits & 0x7ff) + 0x7ff)) >> 11 << 11);
}

// GCC 12 works lane by lane where the size changes, unless told the instruction.
template <class To, int N, class R>
Register<To, N> convert(R x) {
  using Result = Register<To, N>;
  if constexpr (sizeof(R) == sizeof(Result)) {
    return __builtin_convertvector(x, Result);
  } else if constexpr (sizeof(R) == 8 && sizeof(Result) == 16) {
    return __builtin_convertvector(widen(x), Result);
  } else if constexpr (sizeof(R) == 4) {  // Four bytes, which no register is as short as.
    using Bytes = Register<If<kSame<R, Register<int8_t, 4>>, int8_t, uint8_t>, 8>;
    return Result(low_half(widen(Bytes(vdup_n_u32(__builtin_bit_cast(uint32_t, x))))));
  } else if constexpr (sizeof(Result) == 4) {
    const uint8x8_t twice = vmovn_u16(vcombine_u16(uint16x4_t(x), uint16x4_t(x)));
    return __builtin_bit_cast(Result, vget_lane_u32(vreinterpret_u32_u8(twice), 0));
  } else if constexpr (kSame<To, float> && kSame<R, Doubles>) {
    return vcvt_f32_f64(x);
  } else if constexpr (kSame<To, float>) {
    return vcvt_f32_f64(__builtin_convertvector(fit_float64(x), Doubles));
  } else if constexpr (kSame<R, Doubles>) {
    return Result(vmovn_s64(vcvtq_s64_f64(x)));
  } else {
    return __builtin_convertvector(x, Result);
  }
}

template <int kSize>
constexpr int lane_start(int byte) {
  return byte / kSize * kSize;
}

// table[index % kEntries] for a table of 32 or 64 bytes, which one instruction can pick bytes from.
template <class T, int kEntries, class R>
auto lookup_in_registers(const T (&table)[kEntries], R index) {
  constexpr auto kByteNumbers = UnsignedOfSize<sizeof(T)>(0x0706050403020100);
  const auto starts = Register<uint8_t, 16>(index % kEntries * int(sizeof(T)));
  const auto bytes =
      uint8x16_t(R(shuffle<16, lane_start<sizeof(T)>>(starts, starts)) | kByteNumbers);
  const auto* from = reinterpret_cast<const uint8_t*>(table);
  if constexpr (sizeof table == 32) {
    return Register<T, kCount<R>>(vqtbl2q_u8(vld1q_u8_x2(from), bytes));
  } else {
    return Register<T, kCount<R>>(vqtbl4q_u8(vld1q_u8_x4(from), bytes));
  }
}

template <int kSize>
Doubles lookup(const double (&table)[kSize], Indices index) {
  if constexpr (kSize == 4 || kSize == 8) {
    return lookup_in_registers(table, index);
  } else {
    return lookup_by_lane(table, index);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA::native
