// The lane type of each dtype, and moving lanes from and to arrays of that dtype.
#pragma once

#include "core/dtype.h"
#include "lanes/complex.h"
#include "lanes/narrow.h"

namespace jax_ops::JAX_OPS_ISA {

// Only bools and integers come in other lengths than kLanes.
template <DType kDType, int N = kLanes>
using LanesOf = Nth<static_cast<int>(kDType), Mask<1, N>,                                   //
                    Vec<int8_t, N>, Vec<int16_t, N>, Vec<int32_t, N>, Vec<int64_t, N>,      //
                    Vec<uint8_t, N>, Vec<uint16_t, N>, Vec<uint32_t, N>, Vec<uint64_t, N>,  //
                    F8E4M3FN, F8E5M2, BF16, F16, F32, F64, C64, C128>;

template <class V>
inline constexpr bool kIsMask = false;
template <int kBytes, int N>
inline constexpr bool kIsMask<Mask<kBytes, N>> = true;

template <class V, int N = kLanes, int kCandidate = 0>
constexpr DType dtype_of() {
  if constexpr (kIsMask<V>) {
    return DType::kBool;
  } else if constexpr (kSame<V, LanesOf<DType(kCandidate), N>>) {
    return DType(kCandidate);
  } else {
    return dtype_of<V, N, kCandidate + 1>();
  }
}

template <class T, int N>
void load(const void* from, Vec<T, N>& x) {
  const T* elements = static_cast<const T*>(from);
  if constexpr (kSplit<T, N>) {
    load(elements, x.low);
    load(elements + N / 2, x.high);
  } else {
    x.reg = native::load<T, N>(elements);
  }
}
template <class T, int N>
void store(void* to, Vec<T, N> x) {
  T* elements = static_cast<T*>(to);
  if constexpr (kSplit<T, N>) {
    store(elements, x.low);
    store(elements + N / 2, x.high);
  } else {
    native::store(elements, x.reg);
  }
}

template <int N>
void load(const void* from, Mask<1, N>& x) {
  Vec<int8_t, N> bytes;
  load(from, bytes);
  x = bytes != 0;
}
template <int kBytes, int N>
void store(void* to, Mask<kBytes, N> x) {
#ifdef JAX_OPS_NATIVE_BOOLS
  if constexpr (kBytes * N == 2 * kRegisterBytes && kBytes == 8) {
    native::store_bools(static_cast<char*>(to), x.bits.low.reg);
    return native::store_bools(static_cast<char*>(to) + N / 2, x.bits.high.reg);
  } else if constexpr (kBytes * N == kRegisterBytes && kBytes == 4) {
    return native::store_bools(static_cast<char*>(to), x.bits.reg);
  }
#endif
  store(to, all_ones(resize<1>(x)) & 1);
}

template <NarrowFloat V>
void load(const void* from, V& x) {
  load(from, x.bits);
}
template <NarrowFloat V>
void store(void* to, V x) {
  store(to, x.bits);
}

template <class T, int N>
void load_parts(const T* from, Vec<T, N>& re, Vec<T, N>& im) {
  if constexpr (kSplit<T, N>) {
    load_parts(from, re.low, im.low);
    load_parts(from + N, re.high, im.high);
  } else {
    native::deinterleave(native::load<T, N>(from), native::load<T, N>(from + N), re.reg, im.reg);
  }
}
template <class T, int N>
void store_parts(T* to, Vec<T, N> re, Vec<T, N> im) {
  if constexpr (kSplit<T, N>) {
    store_parts(to, re.low, im.low);
    store_parts(to + N, re.high, im.high);
  } else {
    Register<T, N> first, second;
    native::interleave(re.reg, im.reg, first, second);
    native::store(to, first);
    native::store(to + N, second);
  }
}
template <class V>
void load(const void* from, Complex<V>& z) {
  load_parts(static_cast<const typename V::Element*>(from), z.re, z.im);
}
template <class V>
void store(void* to, Complex<V> z) {
  store_parts(static_cast<typename V::Element*>(to), z.re, z.im);
}

template <class V>
V load(const void* from) {
  V x;
  load(from, x);
  return x;
}

// to_f64(load<F32>(from)), which spares the CPU the splitting of a register.
inline F64 load_widened(const float* from) {
#ifdef JAX_OPS_SIMD
  F64 x;
  x.low = convert<double>(load<Vec<float, kLanes / 2>>(from));
  x.high = convert<double>(load<Vec<float, kLanes / 2>>(from + kLanes / 2));
  return x;
#else
  return to_f64(load<F32>(from));
#endif
}

}  // namespace jax_ops::JAX_OPS_ISA
