// What all SIMD instruction sets share, in GCC/Clang vector extensions.
// The including header has defined JAX_OPS_ISA and kRegisterBytes.
#pragma once

#include <utility>

#include "core/types.h"

#define JAX_OPS_SIMD

namespace jax_ops::JAX_OPS_ISA {

// A float32 vector is one register and a float64 vector two, whose chains hide each other's
// latency.
inline constexpr int kLanes = kRegisterBytes / 4;

template <class T, int N>
struct RegisterOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N>
using Register = typename RegisterOf<T, N>::type;

namespace native {

template <class R>
inline constexpr int kCount = sizeof(R) / sizeof(R{}[0]);

// Lane i of the result is lane kSource(i) of a and b laid end to end.
template <int N, int (*kSource)(int), class R, int... kLane>
auto shuffle(R a, R b, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(a, b, std::integral_constant<int, kSource(kLane)>::value...);
}
template <int N, int (*kSource)(int), class R>
auto shuffle(R a, R b) {
  return shuffle<N, kSource>(a, b, std::make_integer_sequence<int, N>());
}

template <int kStart, int kStep>
constexpr int stepping(int lane) {
  return kStart + kStep * lane;
}
template <int kStart, int N>
constexpr int alternating(int lane) {
  return kStart + lane / 2 + lane % 2 * N;
}
template <int kOffset, int N>
constexpr int unpacking(int lane) {
  return kOffset + lane / 2 * 2 + lane % 2 * N;
}

template <class R>
auto low_half(R x) {
  return shuffle<kCount<R> / 2, stepping<0, 1>>(x, x);
}
template <class R>
auto high_half(R x) {
  return shuffle<kCount<R> / 2, stepping<kCount<R> / 2, 1>>(x, x);
}
template <class R>
auto join(R low, R high) {
  return shuffle<2 * kCount<R>, stepping<0, 1>>(low, high);
}

template <class R>
void deinterleave(R first, R second, R& even, R& odd) {
  even = shuffle<kCount<R>, stepping<0, 2>>(first, second);
  odd = shuffle<kCount<R>, stepping<1, 2>>(first, second);
}
template <class R>
void interleave(R even, R odd, R& first, R& second) {
  constexpr int N = kCount<R>;
  first = shuffle<N, alternating<0, N>>(even, odd);
  second = shuffle<N, alternating<N / 2, N>>(even, odd);
}

template <class Condition, class R>
R choose(Condition condition, R yes, R no) {
  return condition ? yes : no;
}

template <class T, int N>
Register<T, N> load(const T* from) {
  Register<T, N> x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}
template <class T, class R>
void store(T* to, R x) {
  __builtin_memcpy(to, &x, sizeof x);
}

using Doubles = Register<double, kRegisterBytes / 8>;
using Indices = Register<uint64_t, kRegisterBytes / 8>;

// Two adjacent columns from each of kPairs rows, which are every other one of `rows`.
template <int kPairs>
auto load_pairs(const double* const* rows, int column) {
  if constexpr (kPairs == 1) {
    return load<double, 2>(rows[0] + column);
  } else {
    return join(load_pairs<kPairs / 2>(rows, column),
                load_pairs<kPairs / 2>(rows + kPairs, column));
  }
}

// Plain loads and a transpose, which beat a hardware gather for each column.
template <int kRows, int kColumns>
void lookup_row(const double (&table)[kRows][kColumns], Indices index, Doubles (&row)[kColumns]) {
  constexpr int N = kCount<Doubles>;
  const Indices offset = index % kRows * sizeof table[0];
  const double* rows[N];
#pragma GCC unroll 8
  for (int lane = 0; lane < N; ++lane) {
    rows[lane] =
        reinterpret_cast<const double*>(reinterpret_cast<const char*>(table) + offset[lane]);
  }
#pragma GCC unroll 16
  for (int column = 0; column < kColumns; column += 2) {
    const Doubles even = load_pairs<N / 2>(rows, column);
    const Doubles odd = load_pairs<N / 2>(rows + 1, column);
    row[column] = shuffle<N, unpacking<0, N>>(even, odd);
    row[column + 1] = shuffle<N, unpacking<1, N>>(even, odd);
  }
}

template <int kSize>
Doubles lookup_by_lane(const double (&table)[kSize], Indices index) {
  index %= kSize;
  Doubles result = {};
#pragma GCC unroll 8
  for (int lane = 0; lane < kCount<Doubles>; ++lane) result[lane] = table[index[lane]];
  return result;
}

}  // namespace native
}  // namespace jax_ops::JAX_OPS_ISA
