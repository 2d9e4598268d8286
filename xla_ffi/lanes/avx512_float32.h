// What only AVX-512 does in one instruction, for math/quick/ and its loop.
#pragma once

#include "lanes/memory.h"

namespace jax_ops::JAX_OPS_ISA {

inline F32 from_register(native::Floats reg) {
  F32 x;
  x.reg = reg;
  return x;
}

// table[index % 32].
inline F32 lookup(const float (&table)[32], U32 index) {
  __m512 low = _mm512_loadu_ps(table), high = _mm512_loadu_ps(table + 16);
#ifdef __AVX512F__
  // The compiler would load a table that it can see in every turn of a loop.
  asm("" : "+v"(low));
  asm("" : "+v"(high));
#endif
  return from_register(_mm512_permutex2var_ps(low, __m512i(index.reg), high));
}

// These are within 2^-14. CPUs may differ beyond that, so no result may depend on the later bits.
inline F32 rough_reciprocal(F32 x) {
  return from_register(_mm512_maskz_rcp14_ps(native::kAll16, x.reg));
}
inline F32 rough_rsqrt(F32 x) {
  return from_register(_mm512_maskz_rsqrt14_ps(native::kAll16, x.reg));
}

// floor(log2 |x|).
inline F32 exponent_of(F32 x) {
  return from_register(_mm512_maskz_getexp_ps(native::kAll16, x.reg));
}

// x 2^floor(k), or zero in the lanes that are not `wanted`.
inline F32 times_power_of_two(F32 x, F32 k, Mask32 wanted = {native::kAll16}) {
  return from_register(_mm512_maskz_scalef_ps(wanted.set, x.reg, k.reg));
}

// a - b in each half of each lane, or 0 where that is negative.
inline U32 saturating_difference(U32 a, U32 b) {
  a.reg = U32::Reg(_mm512_subs_epu16(__m512i(a.reg), __m512i(b.reg)));
  return a;
}

inline void store_where(Mask32 mask, float* to, F32 x) {
  _mm512_mask_storeu_ps(to, mask.set, x.reg);
}

inline int count_of(Mask32 mask) { return __builtin_popcount(mask.set); }

}  // namespace jax_ops::JAX_OPS_ISA
