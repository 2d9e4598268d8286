// AVX-512 with the F, DQ, BW and VL subsets.
#pragma once

#include <immintrin.h>

#define JAX_OPS_ISA avx512
#define JAX_OPS_NATIVE_FLOAT16

namespace jax_ops::JAX_OPS_ISA {
inline constexpr int kRegisterBytes = 64;
}

#include "lanes/simd.h"

namespace jax_ops::JAX_OPS_ISA::native {

using Floats = Register<float, 16>;

// The unmasked intrinsics start from an undefined register, which GCC 12 reports as uninitialised.
// With a full mask, the zero-masking ones compile to the same instructions.
inline constexpr __mmask16 kAll16 = 0xffff;
inline constexpr __mmask8 kAll8 = 0xff;

inline Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
inline Floats sqrt(Floats x) { return _mm512_maskz_sqrt_ps(kAll16, x); }
inline Doubles sqrt(Doubles x) { return _mm512_maskz_sqrt_pd(kAll8, x); }
inline Floats rint(Floats x) { return _mm512_maskz_roundscale_ps(kAll16, x, _MM_FROUND_NINT); }
inline Doubles rint(Doubles x) { return _mm512_maskz_roundscale_pd(kAll8, x, _MM_FROUND_NINT); }
inline Floats floor(Floats x) { return _mm512_maskz_roundscale_ps(kAll16, x, _MM_FROUND_FLOOR); }
inline Doubles floor(Doubles x) { return _mm512_maskz_roundscale_pd(kAll8, x, _MM_FROUND_FLOOR); }
inline Floats trunc(Floats x) { return _mm512_maskz_roundscale_ps(kAll16, x, _MM_FROUND_TRUNC); }
inline Doubles trunc(Doubles x) { return _mm512_maskz_roundscale_pd(kAll8, x, _MM_FROUND_TRUNC); }
inline Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(kAll16, a, b); }
inline Doubles min(Doubles a, Doubles b) { return _mm512_maskz_min_pd(kAll8, a, b); }
inline Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(kAll16, a, b); }
inline Doubles max(Doubles a, Doubles b) { return _mm512_maskz_max_pd(kAll8, a, b); }

template <class R>
bool any(R mask) {
  if constexpr (sizeof mask != 64) {
    return any(join(mask, mask));
  } else {
    return _mm512_movepi8_mask(__m512i(mask)) != 0;
  }
}

inline Floats from_float16(Register<uint16_t, 16> x) {
  return _mm512_maskz_cvtph_ps(kAll16, __m256i(x));
}
inline Register<uint16_t, 16> to_float16(Floats x) {
  return Register<uint16_t, 16>(_mm512_maskz_cvtps_ph(kAll16, x, _MM_FROUND_TO_NEAREST_INT));
}

// GCC 12 splits these widenings in two unless told the instruction.
template <class To, int N, class R>
Register<To, N> convert(R x) {
  using Result = Register<To, N>;
  if constexpr (kSame<Result, Doubles> && kSame<R, Register<float, 8>>) {
    return _mm512_maskz_cvtps_pd(kAll8, x);
  } else if constexpr (kSame<Result, Doubles> && kSame<R, Register<int32_t, 8>>) {
    return _mm512_maskz_cvtepi32_pd(kAll8, __m256i(x));
  } else {
    return __builtin_convertvector(x, Result);
  }
}

template <int kSize>
Doubles lookup(const double (&table)[kSize], Indices index) {
  if constexpr (kSize == 4 || kSize == 8 || kSize == 16) {
    const auto eight = [&](int start) {
      if constexpr (kSize == 4) {
        return join(load<double, 4>(table), load<double, 4>(table));
      } else {
        return load<double, 8>(table + start % kSize);
      }
    };
    return _mm512_permutex2var_pd(eight(0), __m512i(index), eight(8));
  } else {
    return lookup_by_lane(table, index);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA::native
