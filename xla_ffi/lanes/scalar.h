// One lane: baseline CPUs and CUDA.
#pragma once

#include "core/types.h"

#define JAX_OPS_ISA baseline

#ifdef __CUDACC_RTC__
#include "lanes/ptx.h"
#endif

namespace jax_ops::JAX_OPS_ISA {

inline constexpr int kRegisterBytes = 8;
inline constexpr int kLanes = 1;

template <class T, int N>
using Register = T;

namespace native {

#ifndef __CUDACC_RTC__
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline float rint(float x) { return __builtin_rintf(x); }
inline double rint(double x) { return __builtin_rint(x); }
inline float floor(float x) { return __builtin_floorf(x); }
inline double floor(double x) { return __builtin_floor(x); }
inline float trunc(float x) { return __builtin_truncf(x); }
inline double trunc(double x) { return __builtin_trunc(x); }
#endif

template <class T>
T choose(bool condition, T yes, T no) {
  return condition ? yes : no;
}

template <Float T>
T min(T a, T b) {
  return choose(a < b, a, b);
}
template <Float T>
T max(T a, T b) {
  return choose(a > b, a, b);
}

template <class T>
bool any(T mask) {
  return mask != 0;
}

template <class To, int N, class From>
To convert(From x) {
  return static_cast<To>(x);
}

template <int kSize>
double lookup(const double (&table)[kSize], uint64_t index) {
  return table[index % kSize];
}

template <int kRows, int kColumns>
void lookup_row(const double (&table)[kRows][kColumns], uint64_t index, double (&row)[kColumns]) {
  for (int column = 0; column < kColumns; ++column) row[column] = table[index % kRows][column];
}

template <class T, int N>
T load(const T* from) {
  return *from;
}
template <class T>
void store(T* to, T x) {
  *to = x;
}

template <class T>
void deinterleave(T first, T second, T& even, T& odd) {
  even = first;
  odd = second;
}
template <class T>
void interleave(T even, T odd, T& first, T& second) {
  first = even;
  second = odd;
}

}  // namespace native
}  // namespace jax_ops::JAX_OPS_ISA
