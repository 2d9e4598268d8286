// Stands in for the compiler's header, so that the AVX-512 lanes run on AVX2 through SIMDe.
#pragma once
#pragma GCC system_header

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// What SIMDe 0.7.4 lacks, from the AVX2 instruction on each half. We only pass full masks.
#define JAX_OPS_BY_HALVES(name, half_intrinsic, Result, HalfOperand, ...)      \
  static inline Result name(int, auto x, auto...) {                            \
    HalfOperand in[2];                                                         \
    static_assert(sizeof in == sizeof x);                                      \
    __builtin_memcpy(in, &x, sizeof in);                                       \
    const decltype(half_intrinsic(in[0] __VA_ARGS__)) out[2] = {               \
        half_intrinsic(in[0] __VA_ARGS__), half_intrinsic(in[1] __VA_ARGS__)}; \
    return __builtin_bit_cast(Result, out);                                    \
  }
JAX_OPS_BY_HALVES(emulated_sqrt_ps, _mm256_sqrt_ps, __m512, __m256)
JAX_OPS_BY_HALVES(emulated_sqrt_pd, _mm256_sqrt_pd, __m512d, __m256d)
JAX_OPS_BY_HALVES(emulated_cvtps_pd, _mm256_cvtps_pd, __m512d, __m128)
JAX_OPS_BY_HALVES(emulated_cvtepi32_pd, _mm256_cvtepi32_pd, __m512d, __m128i)
JAX_OPS_BY_HALVES(emulated_cvtph_ps, _mm256_cvtph_ps, __m512, __m128i)
JAX_OPS_BY_HALVES(emulated_cvtps_ph, _mm256_cvtps_ph, __m256i, __m256, , _MM_FROUND_TO_NEAREST_INT)
#define _mm512_maskz_sqrt_ps emulated_sqrt_ps
#define _mm512_maskz_sqrt_pd emulated_sqrt_pd
#define _mm512_maskz_cvtps_pd emulated_cvtps_pd
#define _mm512_maskz_cvtepi32_pd emulated_cvtepi32_pd
#define _mm512_maskz_cvtph_ps emulated_cvtph_ps
#define _mm512_maskz_cvtps_ph emulated_cvtps_ph

// And lane by lane. The relations are numbered as _MM_CMPINT_EQ, _LT, _LE and, at 4, _NE.
template <class T>
static inline auto emulated_cmp(__m512i a, __m512i b, int relation) {
  typedef T Lanes __attribute__((vector_size(64)));
  unsigned set = 0;
  for (unsigned lane = 0; lane < 64 / sizeof(T); ++lane) {
    const T x = Lanes(a)[lane], y = Lanes(b)[lane];
    const bool holds[] = {x == y, x < y, x <= y, false, x != y};
    set |= holds[relation] << lane;
  }
  if constexpr (sizeof(T) == 4) return __mmask16(set);
  if constexpr (sizeof(T) == 8) return __mmask8(set);
}
#undef _mm512_kunpackb
#define _mm512_kunpackb(high, low) __mmask16((high) << 8 | (low))
#undef _mm512_cmp_epi32_mask
#define _mm512_cmp_epi32_mask emulated_cmp<int32_t>
#undef _mm512_cmp_epi64_mask
#define _mm512_cmp_epi64_mask emulated_cmp<int64_t>
#undef _mm512_cmp_epu32_mask
#define _mm512_cmp_epu32_mask emulated_cmp<uint32_t>
#undef _mm512_cmp_epu64_mask
#define _mm512_cmp_epu64_mask emulated_cmp<uint64_t>

// The instructions of lanes/avx512_float32.h. A rough result keeps 15 bits of the true one.
static inline __m512 emulated_map(unsigned set, auto of_lane) {
  __m512 y;
  for (int lane = 0; lane < 16; ++lane) y[lane] = set >> lane & 1 ? of_lane(lane) : 0;
  return y;
}
static inline float emulated_rough(float x) {
  return __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, x) >> 9 << 9);
}
static inline float emulated_scale(float x, float k) {
  return k != k ? k : __builtin_ldexpf(x, __builtin_floorf(k < -999 ? -999 : k > 999 ? 999 : k));
}
static inline void emulated_store(float* to, unsigned set, __m512 x) {
  for (int lane = 0; lane < 16; ++lane) {
    if (set >> lane & 1) to[lane] = x[lane];
  }
}
#define JAX_OPS_BY_LANES(set, expression) emulated_map(set, [&](int i) { return expression; })
#undef _mm512_maskz_scalef_ps
#undef _mm512_mask_storeu_ps
#define _mm512_maskz_rcp14_ps(set, x) JAX_OPS_BY_LANES(set, emulated_rough(1 / x[i]))
#define _mm512_maskz_rsqrt14_ps(set, x) \
  JAX_OPS_BY_LANES(set, emulated_rough(1 / __builtin_sqrtf(x[i])))
#define _mm512_maskz_getexp_ps(set, x) JAX_OPS_BY_LANES(set, __builtin_logbf(x[i]))
#define _mm512_maskz_scalef_ps(set, x, k) JAX_OPS_BY_LANES(set, emulated_scale(x[i], k[i]))
#define _mm512_mask_storeu_ps emulated_store
