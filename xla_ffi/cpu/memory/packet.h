// Sixteen bytes of elements of any dtype, for moving data. Every supported CPU has such registers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "core/types.h"

namespace jax_ops::cpu {

template <int kSize>
struct Packet {
  static constexpr int kCount = 16 / kSize;

  static Packet load(const std::byte* from) {
    Packet packet;
    std::memcpy(&packet, from, sizeof packet);
    return packet;
  }
  static Packet repeated(const std::byte* element) {
    if constexpr (kCount == 1) {
      return load(element);
    } else {
      UnsignedOfSize<kSize> word;
      std::memcpy(&word, element, kSize);
      return {Words{} + word};
    }
  }
  void store(std::byte* to) const { std::memcpy(to, this, sizeof *this); }

  Packet reversed() const {
    return pick<[](int i) { return kCount - 1 - i; }>(*this, *this);
  }
  static Packet evens(Packet a, Packet b) {
    return pick<[](int i) { return 2 * i; }>(a, b);
  }
  // Elements of a and b in turn, from their first halves (0) or their second (1).
  template <int kHalf>
  static Packet zip(Packet a, Packet b) {
    return pick<[](int i) { return kHalf * kCount / 2 + i / 2 + i % 2 * kCount; }>(a, b);
  }

  static constexpr int kWordSize = std::min(kSize, 8);
  typedef UnsignedOfSize<kWordSize> Words __attribute__((vector_size(16)));
  Words words;

 private:
  // Element i is element kSource(i) of a and b laid end to end.
  template <auto kSource>
  static Packet pick(Packet a, Packet b) {
    if constexpr (kCount == 1) {
      return kSource(0) == 0 ? a : b;
    } else {
      return pick<kSource>(a.words, b.words, std::make_integer_sequence<int, kCount>());
    }
  }
  template <auto kSource, class Vector, int... kIndex>
  static Packet pick(Vector a, Vector b, std::integer_sequence<int, kIndex...>) {
    return {__builtin_shufflevector(a, b, std::integral_constant<int, kSource(kIndex)>::value...)};
  }
};

// A square of packets: zipping its halves log2(kCount) times transposes it.
template <int kSize>
void transpose_square(const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch) {
  using P = Packet<kSize>;
  constexpr int N = P::kCount;
  P rows[N], zipped[N];
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) rows[i] = P::load(from + i * from_pitch);
#pragma GCC unroll 4
  for (int round = 1; round < N; round *= 2) {
#pragma GCC unroll 16
    for (int i = 0; i < N / 2; ++i) {
      zipped[2 * i] = P::template zip<0>(rows[i], rows[i + N / 2]);
      zipped[2 * i + 1] = P::template zip<1>(rows[i], rows[i + N / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < N; ++i) rows[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) rows[i].store(to + i * to_pitch);
}

// Calls f<size>().
template <class F>
[[gnu::always_inline]] inline void with_size(int size, F f) {
  switch (size) {
    case 1:
      return f.template operator()<1>();
    case 2:
      return f.template operator()<2>();
    case 4:
      return f.template operator()<4>();
    case 8:
      return f.template operator()<8>();
    default:
      return f.template operator()<16>();
  }
}

}  // namespace jax_ops::cpu
