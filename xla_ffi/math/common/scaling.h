// Integers held in floats, and powers of two.
#pragma once

#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {

// Adding this rounds a float64 under 2^51 to an integer, and leaves that in the low bits of the
// sum, in two's complement: a conversion that AVX2 has no instruction for.
inline constexpr double kRoundingShift = 0x1.8p52;

struct RoundedInteger {
  F64 value;
  U64 bits;  // Only the low 51 count.
};

// a * b, rounded to the nearest integer.
inline RoundedInteger round_product(F64 a, F64 b) {
  const F64 shifted = fma(a, b, kRoundingShift);
  return {shifted - kRoundingShift, to_bits(shifted)};
}

// 2^k for -1022 <= k <= 1023, from the low 12 bits of k.
inline F64 power_of_two(U64 k) { return from_bits((k + 1023) << 52); }

// x 2^k for |k| <= 2044, from the low 13 bits of k. For x near 1 only the last product rounds, so
// overflow and gradual underflow come out right.
inline F64 scale(F64 x, U64 k) {
  const U64 halved = (k + 2 * 1023) << 51, first = halved & (~0ull << 52);
  return x * from_bits(first) * from_bits(halved + halved - first);
}

// 2^k for -1534 <= k <= 256, which spares `scale` its splitting.
class SmallPower {
 public:
  SmallPower() = default;
  explicit SmallPower(U64 k) : lifted_(power_of_two(k + 512)) {}

  F64 value() const { return lifted_ * 0x1p-512; }
  F64 times(F64 x) const { return x * lifted_ * 0x1p-512; }

 private:
  F64 lifted_;
};

}  // namespace jax_ops::JAX_OPS_ISA
