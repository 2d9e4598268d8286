// Lookups in tables of eight float32, which fit in a register or two.
#pragma once

#include "lanes/float.h"

namespace jax_ops::JAX_OPS_ISA {

// table[index % 8].
inline F32 lookup(const float (&table)[8], U32 index) {
  F32 result;
#if defined(JAX_OPS_USE_AVX512)
  result.reg = _mm512_maskz_permutexvar_ps(
      0xffff, __m512i(index.reg), _mm512_maskz_broadcast_f32x8(0xffff, _mm256_loadu_ps(table)));
#elif defined(JAX_OPS_USE_AVX2)
  result.reg = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), __m256i(index.reg));
#elif defined(JAX_OPS_USE_NEON)
  result.reg = native::lookup_in_registers(table, index.reg);
#else
  result.reg = table[index.reg % 8];
#endif
  return result;
}

}  // namespace jax_ops::JAX_OPS_ISA
