// The exact sum of any float64 values: a fixed-point number that spans their whole range.
#pragma once

#include "core/types.h"
#include "lanes/vec.h"

namespace jax_ops {

// Value-initialise it to start from zero. A sum of zero comes out as +0.
struct LongAccumulator {
  // Limb i counts units of 2^(32 i - 1074), and there is room for 2^63 terms. Two more words count
  // the infinities of each sign, and a NaN is one of each.
  static constexpr int kLimbs = 68, kWords = kLimbs + 2;

  // An addition puts under 2^52 into a limb.
  static constexpr int kAddsPerCarry = 2040;

  // After `carry`, accumulators may be merged by adding their words, in any order.
  int64_t words[kWords];

  void add(double x) {
    const uint64_t bits = __builtin_bit_cast(uint64_t, x), fraction = bits << 12 >> 12;
    const int biased = int(bits >> 52) & 0x7ff;
    const int64_t sign = int64_t(bits) >> 63;
    if (biased == 0x7ff) [[unlikely]] {
      words[kLimbs] += !sign || fraction;
      words[kLimbs + 1] += sign || fraction;
      return;
    }
    const unsigned normal = biased != 0, position = biased - normal, shift = position % 32;
    const int64_t mantissa = (int64_t(fraction | uint64_t(normal) << 52) ^ sign) - sign;
    words[position / 32] += uint32_t(uint32_t(mantissa) << shift);
    words[position / 32 + 1] += mantissa >> (32 - shift);
  }

  // These count as two additions.
  void add(int64_t x) { add(double(x >> 32) * 0x1p32), add(double(uint32_t(x))); }
  void add(uint64_t x) { add(double(x >> 32) * 0x1p32), add(double(uint32_t(x))); }

  // Makes room for kAddsPerCarry more additions.
  void carry() { carry(0, kLimbs - 1); }

  void clear() {
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < kWords; ++i) words[i] = 0;
  }

  // Adds another sum, on which `carry` has been called since its last addition.
  void merge(const LongAccumulator& other) {
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < kWords; ++i) words[i] += other.words[i];
  }

  // The sum over `divisor`, as the nearest float64. If `to_odd`, it is instead a float64 that
  // rounds to any shorter format as the exact value does. This spends the accumulator.
  double round(uint64_t divisor, bool to_odd) {
    if (words[kLimbs] && words[kLimbs + 1]) return from_parts(false, kInfinityBits | 1ull << 51);
    if (words[kLimbs] || words[kLimbs + 1]) return from_parts(!words[kLimbs], kInfinityBits);

    int bottom = 0, top = kLimbs - 1;
    while (top > 0 && words[top - 1] == 0 && words[top] == 0) --top;
    while (bottom < top && words[bottom] == 0) ++bottom;
    carry(bottom, top);
    const bool negative = words[top] < 0;
    if (negative) {
      for (int i = bottom; i <= top; ++i) words[i] = -words[i];
      carry(bottom, top);
    }
    while (top >= bottom && words[top] == 0) --top;
    if (top < bottom) return 0.0;

    Leading quotient = leading_bits(bottom, top);
    if (divisor > 1) quotient.divide(divisor);
    return from_parts(negative, quotient.round(to_odd));
  }

 private:
  static constexpr uint64_t kInfinityBits = 0x7ffull << 52;

  // The number high.low times 2^exponent, and a little more if `sticky`. The top bit of high is
  // set.
  struct Leading {
    uint64_t high, low;
    bool sticky;
    int exponent;

    void divide(uint64_t divisor) {
      uint64_t remainder = high % divisor;
      for (high /= divisor; !(high >> 63); low <<= 1, --exponent) {
        remainder = 2 * remainder + (low >> 63);
        const bool fits = remainder >= divisor;
        high = 2 * high + fits;
        remainder -= fits ? divisor : 0;
      }
      sticky |= remainder != 0;
    }

    // The bits of a float64.
    uint64_t round(bool to_odd) const {
      const int biased = exponent + 63 + 1023;
      if (biased >= 0x7ff) return kInfinityBits;
      uint64_t bits = high | (sticky || low);
      for (int i = biased; i < 1; ++i) bits = bits >> 1 | (bits & 1);
      const uint64_t kept = bits >> 11, rest = bits & 0x7ff;
      const uint64_t mantissa = to_odd ? kept | (rest != 0) : kept + (rest + (kept & 1) > 0x400);
      return (uint64_t(biased < 1 ? 0 : biased - 1) << 52) + mantissa;
    }
  };

  static double from_parts(bool negative, uint64_t magnitude) {
    return __builtin_bit_cast(double, uint64_t(negative) << 63 | magnitude);
  }

  // Leaves 32 bits in each limb from `bottom` on, and the rest, with the sign, in `top`.
  void carry(int bottom, int top) {
    int64_t excess = 0;
    // Unrolled, this loop doubles NVRTC's time for a whole kernel.
    JAX_OPS_KEEP_LOOP
    for (int i = bottom; i < top; ++i) {
      const int64_t limb = words[i] + excess;
      words[i] = uint32_t(limb);
      excess = limb >> 32;
    }
    words[top] += excess;
  }

  Leading leading_bits(int bottom, int top) const {
    const auto limb = [&](int depth) { return uint64_t(top < depth ? 0 : words[top - depth]); };
    const int shift = 31 + 1023 - int(__builtin_bit_cast(uint64_t, double(words[top])) >> 52);
    bool sticky = uint32_t(limb(4) << shift) != 0;
    for (int i = bottom; i < top - 4; ++i) sticky |= words[i] != 0;
    return {(limb(0) << 32 | limb(1)) << shift | limb(2) >> (32 - shift),
            (limb(2) << 32 | limb(3)) << shift | limb(4) >> (32 - shift), sticky,
            32 * (top - 1) - shift - 1074};
  }
};

}  // namespace jax_ops
