// The operations on float lanes that IEEE 754 defines exactly, and table lookups.
#pragma once

#include "lanes/vec.h"

namespace jax_ops::JAX_OPS_ISA {

inline constexpr double kInfinity = __builtin_bit_cast(double, 0x7ffull << 52);
inline constexpr double kNaN = __builtin_bit_cast(double, 0xfffull << 51);

template <Float T, int N>
Vec<UnsignedOfSize<sizeof(T)>, N> to_bits(Vec<T, N> x) {
  return reinterpret<UnsignedOfSize<sizeof(T)>>(x);
}
inline F32 from_bits(U32 bits) { return reinterpret<float>(bits); }
inline F64 from_bits(U64 bits) { return reinterpret<double>(bits); }

template <FloatVector V>
auto sign_bit(V x) {
  return to_bits(x) & to_bits(V(-0.0));
}

// Overloads rather than templates, so that any operand but one may be a scalar.
#define JAX_OPS_FLOAT_FUNCTIONS(V)                                                         \
  inline V fma(V a, V b, V c) {                                                            \
    return per_register<V::Element>([](auto... r) { return native::fma(r...); }, a, b, c); \
  }                                                                                        \
  inline V min(V a, V b) {                                                                 \
    return per_register<V::Element>([](auto... r) { return native::min(r...); }, a, b);    \
  }                                                                                        \
  inline V max(V a, V b) {                                                                 \
    return per_register<V::Element>([](auto... r) { return native::max(r...); }, a, b);    \
  }                                                                                        \
  inline V sqrt(V x) {                                                                     \
    return per_register<V::Element>([](auto r) { return native::sqrt(r); }, x);            \
  }                                                                                        \
  inline V rint(V x) {                                                                     \
    return per_register<V::Element>([](auto r) { return native::rint(r); }, x);            \
  }                                                                                        \
  inline V floor(V x) {                                                                    \
    return per_register<V::Element>([](auto r) { return native::floor(r); }, x);           \
  }                                                                                        \
  inline V trunc(V x) {                                                                    \
    return per_register<V::Element>([](auto r) { return native::trunc(r); }, x);           \
  }                                                                                        \
  inline V abs(V x) { return from_bits(to_bits(x) & ~to_bits(V(-0.0))); }                  \
  inline V copysign(V x, V sign) { return from_bits(to_bits(abs(x)) | sign_bit(sign)); }   \
  inline V flip_sign(V x, V sign) { return from_bits(to_bits(x) ^ sign_bit(sign)); }       \
  inline V clamp(V x, V low, V high) { return min(high, max(low, x)); }

// min(a, b) is `a < b ? a : b`, and max likewise: both give b if either is NaN. So clamp keeps a
// NaN in x. flip_sign negates x where the sign bit of `sign` is set.
JAX_OPS_FLOAT_FUNCTIONS(F32)
JAX_OPS_FLOAT_FUNCTIONS(F64)
#undef JAX_OPS_FLOAT_FUNCTIONS

template <FloatVector V>
typename V::Truth isnan(V x) {
  return x != x;
}
template <FloatVector V>
typename V::Truth isinf(V x) {
  return abs(x) == kInfinity;
}
template <FloatVector V>
typename V::Truth isfinite(V x) {
  return abs(x) < kInfinity;
}
template <FloatVector V>
typename V::Truth signbit(V x) {
  return reinterpret<SignedOfSize<sizeof(typename V::Element)>>(x) < 0;
}

// (a > limit) | (b > limit), which NVRTC would turn into the hardware's `max` from sm_100 on.
template <FloatVector V>
typename V::Truth either_exceeds(V a, V b, V limit) {
  return select(a > limit, a, b) > limit;
}

// table[index % kSize], so no index is out of bounds. Tables of 4 or 8 entries stay in registers,
// as do those of 16 with AVX-512; larger ones cost a load for each lane.
template <int kSize>
F64 lookup(const double (&table)[kSize], U64 index) {
  static_assert((kSize & (kSize - 1)) == 0, "the size must be a power of two");
  return per_register<double>([&](auto reg) { return native::lookup(table, reg); }, index);
}

template <int kColumns, int N = kLanes>
struct Row {
  Vec<double, N> column[kColumns];
  Vec<double, N> operator[](int index) const { return column[index]; }
};

// table[index % kRows]: much cheaper than a lookup for each column.
template <int kRows, int kColumns, int N>
Row<kColumns, N> lookup(const double (&table)[kRows][kColumns], Vec<uint64_t, N> index) {
  static_assert((kRows & (kRows - 1)) == 0 && kColumns % 2 == 0);
  Row<kColumns, N> row;
  if constexpr (kSplit<double, N>) {
    const auto low = lookup(table, index.low), high = lookup(table, index.high);
    JAX_OPS_UNROLL
    for (int c = 0; c < kColumns; ++c) {
      row.column[c].low = low[c];
      row.column[c].high = high[c];
    }
  } else {
    Register<double, N> registers[kColumns];
    native::lookup_row(table, index.reg, registers);
    JAX_OPS_UNROLL
    for (int c = 0; c < kColumns; ++c) row.column[c].reg = registers[c];
  }
  return row;
}

}  // namespace jax_ops::JAX_OPS_ISA
