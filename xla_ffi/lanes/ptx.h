// The part of the one-lane set that is particular to CUDA devices. scalar.h includes it.
#pragma once

#include "core/types.h"

namespace jax_ops::JAX_OPS_ISA::native {

inline float fma(float a, float b, float c) { return __fmaf_rn(a, b, c); }
inline double fma(double a, double b, double c) { return __fma_rn(a, b, c); }
inline float sqrt(float x) { return __fsqrt_rn(x); }
inline double sqrt(double x) { return __dsqrt_rn(x); }
inline float rint(float x) { return ::rintf(x); }
inline double rint(double x) { return ::rint(x); }
inline float floor(float x) { return ::floorf(x); }
inline double floor(double x) { return ::floor(x); }
inline float trunc(float x) { return ::truncf(x); }
inline double trunc(double x) { return ::trunc(x); }

// In assembly, since NVRTC turns `x < 0 ? x : 0` into a `min` that gives -0 for -0.
inline float choose(bool condition, float yes, float no) {
  float result;
  asm("{.reg .pred p; setp.ne.s32 p, %3, 0; selp.f32 %0, %1, %2, p;}"
      : "=f"(result)
      : "f"(yes), "f"(no), "r"(int(condition)));
  return result;
}
inline double choose(bool condition, double yes, double no) {
  double result;
  asm("{.reg .pred p; setp.ne.s32 p, %3, 0; selp.f64 %0, %1, %2, p;}"
      : "=d"(result)
      : "d"(yes), "d"(no), "r"(int(condition)));
  return result;
}

#define JAX_OPS_NATIVE_FLOAT16
// The instruction drops the sign of a NaN, which `signbit` and `copysign` must see.
inline float from_float16(uint16_t bits) {
  uint32_t wide;
  asm("cvt.f32.f16 %0, %1;" : "=r"(wide) : "h"(bits));
  return __builtin_bit_cast(float, wide | (uint32_t(bits) << 16 & 0x80000000));
}
inline uint16_t to_float16(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

#if __CUDA_ARCH__ >= 800
#define JAX_OPS_NATIVE_BFLOAT16
inline uint16_t to_bfloat16(float x) {
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

#if __CUDA_ARCH__ >= 900
#define JAX_OPS_NATIVE_FLOAT64_TO_16_BITS
inline uint16_t to_float16(double x) {
  uint16_t bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x));
  return bits;
}
inline uint16_t to_bfloat16(double x) {
  uint16_t bits;
  asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(x));
  return bits;
}
#endif

}  // namespace jax_ops::JAX_OPS_ISA::native
