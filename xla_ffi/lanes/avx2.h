// AVX2 with FMA and F16C.
#pragma once

#include <immintrin.h>

#define JAX_OPS_ISA avx2
#define JAX_OPS_NATIVE_FLOAT16
#define JAX_OPS_NATIVE_BOOLS

namespace jax_ops::JAX_OPS_ISA {
inline constexpr int kRegisterBytes = 32;
}

#include "lanes/simd.h"

namespace jax_ops::JAX_OPS_ISA::native {

using Floats = Register<float, 8>;

inline Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
inline Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
inline Doubles sqrt(Doubles x) { return _mm256_sqrt_pd(x); }
inline Floats rint(Floats x) { return _mm256_round_ps(x, _MM_FROUND_NINT); }
inline Doubles rint(Doubles x) { return _mm256_round_pd(x, _MM_FROUND_NINT); }
inline Floats floor(Floats x) { return _mm256_round_ps(x, _MM_FROUND_FLOOR); }
inline Doubles floor(Doubles x) { return _mm256_round_pd(x, _MM_FROUND_FLOOR); }
inline Floats trunc(Floats x) { return _mm256_round_ps(x, _MM_FROUND_TRUNC); }
inline Doubles trunc(Doubles x) { return _mm256_round_pd(x, _MM_FROUND_TRUNC); }
inline Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Doubles min(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
inline Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline Doubles max(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }

template <class R>
bool any(R mask) {
  if constexpr (sizeof mask == 32) {
    return _mm256_movemask_epi8(__m256i(mask)) != 0;
  } else {
    return any(join(mask, mask));
  }
}

// Stores a register's mask as bytes of 0 or 1, in far fewer steps than narrowing it takes. The
// product moves each of four bits to a byte of its own.
inline void store_four_bools(char* to, uint32_t bits) { store(to, bits * 0x204081 & 0x01010101); }
inline void store_bools(char* to, Register<int64_t, 4> mask) {
  store_four_bools(to, _mm256_movemask_pd(__m256d(mask)));
}
inline void store_bools(char* to, Register<int32_t, 8> mask) {
  const uint32_t bits = _mm256_movemask_ps(__m256(mask));
  store_four_bools(to, bits % 16), store_four_bools(to + 4, bits / 16);
}

inline Floats from_float16(Register<uint16_t, 8> x) { return _mm256_cvtph_ps(__m128i(x)); }
inline Register<uint16_t, 8> to_float16(Floats x) {
  return Register<uint16_t, 8>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

// Exchanging halves first leaves shuffles within each half, which are quicker than GCC's choice.
inline void deinterleave(Floats first, Floats second, Floats& even, Floats& odd) {
  const __m256 low = _mm256_permute2f128_ps(first, second, 0x20);
  const __m256 high = _mm256_permute2f128_ps(first, second, 0x31);
  even = _mm256_shuffle_ps(low, high, 0x88);
  odd = _mm256_shuffle_ps(low, high, 0xdd);
}
inline void deinterleave(Doubles first, Doubles second, Doubles& even, Doubles& odd) {
  const __m256d low = _mm256_permute2f128_pd(first, second, 0x20);
  const __m256d high = _mm256_permute2f128_pd(first, second, 0x31);
  even = _mm256_unpacklo_pd(low, high);
  odd = _mm256_unpackhi_pd(low, high);
}
inline void interleave(Doubles even, Doubles odd, Doubles& first, Doubles& second) {
  const __m256d low = _mm256_unpacklo_pd(even, odd), high = _mm256_unpackhi_pd(even, odd);
  first = _mm256_permute2f128_pd(low, high, 0x20);
  second = _mm256_permute2f128_pd(low, high, 0x31);
}

// GCC 12 splits these widenings in two unless told the instruction.
template <class To, int N, class R>
Register<To, N> convert(R x) {
  using Result = Register<To, N>;
  if constexpr (kSame<Result, Doubles> && kSame<R, Register<float, 4>>) {
    return _mm256_cvtps_pd(x);
  } else if constexpr (kSame<Result, Doubles> && kSame<R, Register<int32_t, 4>>) {
    return _mm256_cvtepi32_pd(__m128i(x));
  } else if constexpr (Integer<To> && sizeof(To) == 8 && kSame<R, Register<int32_t, 4>>) {
    return Result(_mm256_cvtepi32_epi64(__m128i(x)));
  } else if constexpr (Integer<To> && sizeof(To) == 4 && kSame<R, Register<int16_t, 8>>) {
    return Result(_mm256_cvtepi16_epi32(__m128i(x)));
  } else if constexpr (Integer<To> && sizeof(To) == 4 && kSame<R, Register<uint16_t, 8>>) {
    return Result(_mm256_cvtepu16_epi32(__m128i(x)));
  } else {
    return __builtin_convertvector(x, Result);
  }
}

template <int kSize>
Doubles lookup(const double (&table)[kSize], Indices index) {
  if constexpr (kSize == 4 || kSize == 8) {
    // There is no variable permute of doubles, so entry i moves as the floats 2i and 2i + 1.
    const __m256i halves =
        _mm256_shuffle_epi32(__m256i(index + index), 0xa0) | _mm256_set1_epi64x(int64_t{1} << 32);
    const auto permuted = [&](const double* four) {
      return Doubles(_mm256_permutevar8x32_ps(__m256(_mm256_loadu_pd(four)), halves));
    };
    if constexpr (kSize == 4) {
      return permuted(table);
    } else {
      return _mm256_blendv_pd(permuted(table), permuted(table + 4), __m256d(index << 61));
    }
  } else {
    return lookup_by_lane(table, index);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA::native
