// Whole registers of one element type, and moving matrices through them.
#pragma once

#include "cpu/product/kernels.h"
#include "lanes/vec.h"

namespace jax_ops::JAX_OPS_ISA::product {

using cpu::Grid;

template <class T>
inline constexpr int kWidth = kLanes == 1 ? 1 : kRegisterBytes / sizeof(T);
template <class T>
using Reg = Register<T, kWidth<T>>;

// Through memcpy, since these also move the bits of other types.
template <class T>
Reg<T> load_register(const T* from) {
  Reg<T> x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}
template <class T>
void store_register(T* to, Reg<T> x) {
  __builtin_memcpy(to, &x, sizeof x);
}

template <class T>
Reg<T> splat(T x) {
  return x - Reg<T>{};
}

template <class T, class R>
R multiply_add(R a, R b, R sum) {
  if constexpr (Integer<T>) {
    return a * b + sum;
  } else if constexpr (kSame<R, float>) {
    return __builtin_fmaf(a, b, sum);
  } else if constexpr (kSame<R, double>) {
    return __builtin_fma(a, b, sum);
  } else {
    return native::fma(a, b, sum);
  }
}

template <class T>
const T* elements(Grid grid) {
  return reinterpret_cast<const T*>(grid.data);
}

inline int lesser(int a, int b) { return a < b ? a : b; }

// The columns that `load_columns` reads: shuffles are cheap within 16 bytes.
template <class T>
inline constexpr int kGroup = kLanes == 1 ? 1 : 16 / sizeof(T);

#ifdef JAX_OPS_SIMD
template <int kPieces, class T>
auto load_pieces(const T* from, int64_t stride) {
  if constexpr (kPieces == 1) {
    return native::load<T, kGroup<T>>(from);
  } else {
    return native::join(load_pieces<kPieces / 2>(from, stride),
                        load_pieces<kPieces / 2>(from + kPieces / 2 * stride, stride));
  }
}

// Alternates the low or high halves of each group of two registers.
template <class T, int kHalf>
constexpr int zipping(int lane) {
  constexpr int G = kGroup<T>;
  return lane / G * G + kHalf * G / 2 + lane % G / 2 + lane % 2 * kWidth<T>;
}
#endif

// Adjacent columns of as many rows as a register has lanes.
template <class T>
[[gnu::always_inline]] inline void load_columns(const T* from, [[maybe_unused]] int64_t row_stride,
                                                Reg<T> (&columns)[kGroup<T>]) {
#ifdef JAX_OPS_SIMD
  constexpr int G = kGroup<T>, N = kWidth<T>;
  JAX_OPS_UNROLL
  for (int i = 0; i < G; ++i)
    columns[i] = load_pieces<N / G>(from + i * row_stride, G * row_stride);
  JAX_OPS_UNROLL
  for (int round = 1; round < G; round *= 2) {
    Reg<T> zipped[G];
    JAX_OPS_UNROLL
    for (int i = 0; i < G / 2; ++i) {
      zipped[2 * i] = native::shuffle<N, zipping<T, 0>>(columns[i], columns[i + G / 2]);
      zipped[2 * i + 1] = native::shuffle<N, zipping<T, 1>>(columns[i], columns[i + G / 2]);
    }
    JAX_OPS_UNROLL
    for (int i = 0; i < G; ++i) columns[i] = zipped[i];
  }
#else
  columns[0] = load_register(from);
#endif
}

template <int kSize>
void copy_singly(Grid from, int rows, int columns, char* to, int64_t row_stride,
                 int64_t column_stride) {
  // Rows are short, so pieces beat a call to memcpy. The last may overlap the one before.
  constexpr int kPiece = 32;
  const bool in_pieces = (from.column_stride == 0 || from.column_stride == 1) &&
                         column_stride == 1 && columns * kSize >= kPiece;
  for (int i = 0; i < rows; ++i) {
    const char* source = from.data + i * from.row_stride * kSize;
    char* target = to + i * row_stride * kSize;
    if (in_pieces) {
      char repeated[kPiece];
      if (from.column_stride == 0) {
        for (int at = 0; at < kPiece; at += kSize) __builtin_memcpy(repeated + at, source, kSize);
        source = repeated;
      }
      const int last = columns * kSize - kPiece;
      for (int at = 0; at < last; at += kPiece) {
        __builtin_memcpy(target + at, source + at * from.column_stride, kPiece);
      }
      __builtin_memcpy(target + last, source + last * from.column_stride, kPiece);
      continue;
    }
    for (int j = 0; j < columns; ++j) {
      __builtin_memcpy(target + j * column_stride * kSize, source + j * from.column_stride * kSize,
                       kSize);
    }
  }
}

// to[j, i] = from[i, j], where both have adjacent columns.
template <class T>
void transpose(const T* from, int64_t from_stride, int rows, int columns, T* to,
               int64_t to_stride) {
  const auto singly = [&](int i, int j, int height, int width) {
    copy_singly<sizeof(T)>(
        {reinterpret_cast<const char*>(from + i * from_stride + j), from_stride, 1}, height, width,
        reinterpret_cast<char*>(to + j * to_stride + i), 1, to_stride);
  };
  const int whole_rows = rows - rows % kWidth<T>, whole_columns = columns - columns % kGroup<T>;
  for (int i = 0; i < whole_rows; i += kWidth<T>) {
    for (int j = 0; j < whole_columns; j += kGroup<T>) {
      Reg<T> group[kGroup<T>];
      load_columns(from + i * from_stride + j, from_stride, group);
      JAX_OPS_UNROLL
      for (int g = 0; g < kGroup<T>; ++g) store_register(to + (j + g) * to_stride + i, group[g]);
    }
  }
  if (whole_columns < columns) singly(0, whole_columns, whole_rows, columns - whole_columns);
  if (whole_rows < rows) singly(whole_rows, 0, rows - whole_rows, columns);
}

template <int kSize>
void copy(Grid from, int rows, int columns, char* to, int64_t row_stride, int64_t column_stride) {
  if constexpr (kSize == 4 || kSize == 8) {
    using T = If<kSize == 4, float, double>;
    T* target = reinterpret_cast<T*>(to);
    if (rows > 1 && from.row_stride == 1 && column_stride == 1) {
      return transpose(elements<T>(from), from.column_stride, columns, rows, target, row_stride);
    }
    if (rows > 1 && from.column_stride == 1 && row_stride == 1) {
      return transpose(elements<T>(from), from.row_stride, rows, columns, target, column_stride);
    }
  }
  copy_singly<kSize>(from, rows, columns, to, row_stride, column_stride);
}

}  // namespace jax_ops::JAX_OPS_ISA::product
