// What one shard knows of a float sum, in the forms that travel between devices. Both consist of
// int32 words, which JAX has whether or not x64 is on, and which XLA never alters. In both, words
// that are all zero stand for a sum of no terms. Exported programs depend on these forms.
#pragma once

#include "math/common/long_accumulator.h"

namespace jax_ops {

enum class SumForm { kTotal, kExact, kRounded };

// The hi, lo and error of a SumEstimate.
struct PackedTotal {
  static constexpr int kWords = 6;

  // The low and high half of each. An error has no sign, so that bit says that there are terms.
  int32_t words[kWords];

  static PackedTotal of(double hi, double lo, double error) {
    const auto bits = [](double x) { return __builtin_bit_cast(uint64_t, x); };
    return __builtin_bit_cast(PackedTotal, Fields{bits(hi), bits(lo), bits(error) | kSign});
  }

  bool has_terms() const { return fields().error & kSign; }
  double hi() const { return has_terms() ? __builtin_bit_cast(double, fields().hi) : -0.0; }
  double lo() const { return __builtin_bit_cast(double, fields().lo); }
  double error() const { return __builtin_bit_cast(double, fields().error & ~kSign); }

 private:
  static constexpr uint64_t kSign = 1ull << 63;
  struct Fields {
    uint64_t hi, lo, error;
  };
  Fields fields() const { return __builtin_bit_cast(Fields, *this); }
};

// A LongAccumulator in digits of 16 bits. Up to 2^15 of them are merged by adding their words, so
// an ordinary all-reduce of integers does that.
struct PackedSum {
  static constexpr int kLimbs = LongAccumulator::kLimbs, kWords = 2 * kLimbs + 4;

  int32_t digits[kLimbs][2];
  int32_t infinities[2];
  int32_t negative_zeros, others;  // How many of the merged sums had only -0 for terms, or not.

  // This spends the accumulator.
  void set(LongAccumulator& sum, bool is_negative_zero = false) {
    sum.carry();
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < kLimbs; ++i) {
      digits[i][0] = int32_t(sum.words[i] & 0xffff);
      digits[i][1] = int32_t(sum.words[i] >> 16);
    }
    for (int i = 0; i < 2; ++i) infinities[i] = sum.words[kLimbs + i] != 0;
    negative_zeros = is_negative_zero;
    others = !is_negative_zero;
  }

  // From a SumEstimate that has no error.
  void set(double hi, double lo) {
    LongAccumulator sum;
    sum.clear();
    sum.add(hi);
    sum.add(lo);
    set(sum, __builtin_bit_cast(uint64_t, hi) == 1ull << 63);
  }

  // As LongAccumulator::round, but it keeps -0.
  double round(uint64_t divisor, bool to_odd) const {
    if (negative_zeros && !others) return -0.0;
    LongAccumulator sum;
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < kLimbs; ++i) sum.words[i] = digits[i][0] + int64_t(digits[i][1]) * 0x10000;
    sum.words[kLimbs - 1] %= 1 << 30;  // No true sum is larger, and other words must do no harm.
    for (int i = 0; i < 2; ++i) sum.words[kLimbs + i] = infinities[i];
    return sum.round(divisor, to_odd);
  }
};

constexpr int words_of(SumForm form) {
  return form == SumForm::kTotal ? PackedTotal::kWords : PackedSum::kWords;
}

}  // namespace jax_ops
