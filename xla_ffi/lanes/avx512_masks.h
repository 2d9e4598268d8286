// AVX-512 keeps the masks of 32- and 64-bit lanes in mask registers, a bit to a lane. GCC does not
// get there from vectors of all ones. These overload the functions of lanes/vec.h, which includes
// it.
#pragma once

namespace jax_ops::JAX_OPS_ISA {

template <>
struct Mask<4, kLanes> {
  __mmask16 set;

  friend Mask operator&(Mask a, Mask b) { return {__mmask16(a.set & b.set)}; }
  friend Mask operator|(Mask a, Mask b) { return {__mmask16(a.set | b.set)}; }
  friend Mask operator^(Mask a, Mask b) { return {__mmask16(a.set ^ b.set)}; }
  friend Mask operator~(Mask a) { return {__mmask16(~a.set)}; }
};

template <>
struct Mask<8, kLanes> {
  mutable __mmask8 low, high;

  friend Mask operator&(Mask a, Mask b) {
    return {__mmask8(a.low & b.low), __mmask8(a.high & b.high)};
  }
  friend Mask operator|(Mask a, Mask b) {
    return {__mmask8(a.low | b.low), __mmask8(a.high | b.high)};
  }
  friend Mask operator^(Mask a, Mask b) {
    return {__mmask8(a.low ^ b.low), __mmask8(a.high ^ b.high)};
  }
  friend Mask operator~(Mask a) { return {__mmask8(~a.low), __mmask8(~a.high)}; }
};

namespace native {

template <Relation kRelation, class T, class R>
auto compare(R a, R b) {
  constexpr int kFloat[] = {_CMP_EQ_OQ, _CMP_NEQ_UQ, _CMP_LT_OQ, _CMP_LE_OQ};
  constexpr int kInteger[] = {_MM_CMPINT_EQ, _MM_CMPINT_NE, _MM_CMPINT_LT, _MM_CMPINT_LE};
  constexpr int kCode = (Float<T> ? kFloat : kInteger)[int(kRelation)];
  if constexpr (kSame<T, float>) return _mm512_cmp_ps_mask(a, b, kCode);
  if constexpr (kSame<T, double>) return _mm512_cmp_pd_mask(a, b, kCode);
  if constexpr (kSame<T, int32_t>) return _mm512_cmp_epi32_mask(__m512i(a), __m512i(b), kCode);
  if constexpr (kSame<T, int64_t>) return _mm512_cmp_epi64_mask(__m512i(a), __m512i(b), kCode);
  if constexpr (kSame<T, uint32_t>) return _mm512_cmp_epu32_mask(__m512i(a), __m512i(b), kCode);
  if constexpr (kSame<T, uint64_t>) return _mm512_cmp_epu64_mask(__m512i(a), __m512i(b), kCode);
}

template <class T, class R>
R blend(auto set, R yes, R no) {
  if constexpr (kSame<T, float>) return _mm512_mask_blend_ps(set, no, yes);
  if constexpr (kSame<T, double>) return _mm512_mask_blend_pd(set, no, yes);
  if constexpr (sizeof(T) == 1) return R(_mm_mask_blend_epi8(set, __m128i(no), __m128i(yes)));
  if constexpr (sizeof(T) == 2) return R(_mm256_mask_blend_epi16(set, __m256i(no), __m256i(yes)));
  if constexpr (sizeof(T) == 4) return R(_mm512_mask_blend_epi32(set, __m512i(no), __m512i(yes)));
  if constexpr (sizeof(T) == 8) return R(_mm512_mask_blend_epi64(set, __m512i(no), __m512i(yes)));
}

}  // namespace native

template <Relation kRelation, class T>
  requires(sizeof(T) >= 4)
Mask<sizeof(T), kLanes> compare(Vec<T, kLanes> a, Vec<T, kLanes> b) {
  if constexpr (sizeof(T) == 4) {
    return {native::compare<kRelation, T>(a.reg, b.reg)};
  } else {
    return {native::compare<kRelation, T>(a.low.reg, b.low.reg),
            native::compare<kRelation, T>(a.high.reg, b.high.reg)};
  }
}

inline __mmask16 lane_bits(Mask<1, kLanes> mask) {
  return _mm_movepi8_mask(__m128i(mask.bits.reg));
}
inline __mmask16 lane_bits(Mask<2, kLanes> mask) {
  return _mm256_movepi16_mask(__m256i(mask.bits.reg));
}
inline __mmask16 lane_bits(Mask32 mask) { return mask.set; }
inline __mmask16 lane_bits(Mask64 mask) { return _mm512_kunpackb(mask.high, mask.low); }

template <int kTo, int kFrom>
Mask<kTo, kLanes> resize(Mask<kFrom, kLanes> mask) {
  if constexpr (kTo == kFrom) {
    return mask;
  } else if constexpr (kTo == 8) {
    return {__mmask8(lane_bits(mask)), __mmask8(_kshiftri_mask16(lane_bits(mask), 8))};
  } else if constexpr (kTo == 4) {
    return {lane_bits(mask)};
  } else {
    using Narrower = Vec<SignedOfSize<kTo>, kLanes>;
    return {blend(resize<4>(mask), Narrower(-1), Narrower(0))};
  }
}

template <int kBytes, class T>
  requires(kBytes >= 4 || sizeof(T) >= 4)
Vec<T, kLanes> blend(Mask<kBytes, kLanes> mask, Vec<T, kLanes> yes, Vec<T, kLanes> no) {
  if constexpr (sizeof(T) == 8) {
    const Mask64 halves = resize<8>(mask);
    yes.low.reg = native::blend<T>(halves.low, yes.low.reg, no.low.reg);
    yes.high.reg = native::blend<T>(halves.high, yes.high.reg, no.high.reg);
  } else {
    yes.reg = native::blend<T>(lane_bits(mask), yes.reg, no.reg);
  }
  return yes;
}

inline I32 all_ones(Mask32 mask) { return blend(mask, I32(-1), I32(0)); }
inline I64 all_ones(Mask64 mask) { return blend(mask, I64(-1), I64(0)); }
inline Mask32 from_all_ones(I32 x) { return x < 0; }
inline Mask64 from_all_ones(I64 x) { return x < 0; }

inline bool any(Mask32 mask) { return mask.set != 0; }
inline bool any(Mask64 mask) { return (mask.low | mask.high) != 0; }

}  // namespace jax_ops::JAX_OPS_ISA
