// The exact sum of any products: a fixed-point number that spans their whole range. Unlike
// LongAccumulator it tracks which limbs are in use, since it has hundreds and mostly needs a few.
#pragma once

#include "core/exact_product_forms.h"
#include "lanes/vec.h"

namespace jax_ops::JAX_OPS_ISA {

// Each term is a product of up to kFactors numbers that T can hold, or a sum of such products.
template <Float T, int kFactors = 2>
class ProductAccumulator {
 public:
  // Adds x 2^scale, where x is finite.
  void add(double x, int scale = 0) {
    if (x == 0) return;
    const auto [mantissa, exponent] = split(x);
    const unsigned position = exponent + scale - kLowestBit, limb = position / 32;
    const unsigned shift = position % 32;
    limbs_[limb] += uint32_t(uint32_t(mantissa) << shift);
    limbs_[limb + 1] += mantissa >> (32 - shift);
    count_addition(limb, limb + 1);
  }

  // Adds a b 2^scale. Taking the exponents apart keeps that from overflowing or underflowing.
  void add_product(double a, double b, int scale = 0) {
    if (a - a != 0 || b - b != 0) {
      special_ += a * b;
      return;
    }
    const auto [left, left_exponent] = split(a);
    const auto [right, right_exponent] = split(b);
    const double high = double(left) * double(right);
    scale += left_exponent + right_exponent;
    add(high, scale);
    add(native::fma(double(left), double(right), -high), scale);
  }

  // Adds a finite total times a finite factor.
  void add_multiple(ProductAccumulator<T, kFactors - 1>& total, double factor) {
    total.carry();
    JAX_OPS_KEEP_LOOP
    for (int i = total.bottom_; i <= total.top_; ++i) {
      add_product(double(total.limbs_[i]), factor, 32 * i + total.kLowestBit);
    }
  }

  // Writes the words that `add_stored` reads: the limbs, and then any infinity or NaN.
  void store(uint32_t* words) {
    if (bottom_ <= top_) top_ = kLimbs - 1;  // The sign must reach the last limb.
    carry();
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < kLimbs; ++i) words[i] = uint32_t(limbs_[i]);
    words[kLimbs] = __builtin_bit_cast(uint32_t, float(special_));
  }

  void add_stored(const uint32_t* words) {
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < kLimbs - 1; ++i) limbs_[i] += words[i];
    limbs_[kLimbs - 1] += int32_t(words[kLimbs - 1]);
    const float special = __builtin_bit_cast(float, words[kLimbs]);
    if (special - special != 0) special_ += special;
    count_addition(0, kLimbs - 1);
  }

  void clear() {
    JAX_OPS_KEEP_LOOP
    for (int i = bottom_; i <= top_; ++i) limbs_[i] = 0;
    bottom_ = kLimbs;
    top_ = -1;
    additions_ = 0;
    special_ = 0;
  }

  // The sum of the terms that have an infinite or NaN factor, or 0 if there are none.
  double special() const { return special_; }

  // The special value if there is one, and otherwise -1, +0 or 1.
  double sign() {
    if (special_ != 0) return special_;
    carry();
    while (top_ >= bottom_ && limbs_[top_] == 0) --top_;
    return top_ < bottom_ ? 0 : limbs_[top_] < 0 ? -1 : 1;
  }

  // The nearest float64. If `to_odd`, it is instead a float64 that rounds to any shorter format as
  // the exact value does. A sum of zero is +0.
  double round(bool to_odd) {
    const double direction = sign();
    if (direction != 1 && direction != -1) return direction;
    if (direction < 0) negate();
    const uint64_t magnitude = round_positive(to_odd);
    if (direction < 0) negate();
    return __builtin_bit_cast(double, uint64_t(direction < 0) << 63 | magnitude);
  }

 private:
  template <Float, int>
  friend class ProductAccumulator;

  // Limb i counts units of 2^(32 i + kLowestBit).
  static constexpr int kLowestBit = lowest_product_bit<T>(kFactors);
  static constexpr int kLimbs = product_limb_count<T>(kFactors);

  // An addition puts at most 2^52 into a limb.
  static constexpr int kAdditionsPerCarry = 2040;

  struct Split {
    int64_t mantissa;
    int exponent;
  };

  static Split split(double x) {
    const uint64_t bits = __builtin_bit_cast(uint64_t, x);
    const int biased = int(bits >> 52) & 0x7ff, normal = biased != 0;
    const int64_t sign = int64_t(bits) >> 63, magnitude = bits << 12 >> 12 | uint64_t(normal) << 52;
    return {(magnitude ^ sign) - sign, biased - normal - 1074};
  }

  void count_addition(int low, int high) {
    bottom_ = low < bottom_ ? low : bottom_;
    top_ = high > top_ ? high : top_;
    if (++additions_ == kAdditionsPerCarry) carry();
  }

  // Leaves 32 bits in each limb. Only those of the top one have a sign.
  JAX_OPS_RARE void carry() {
    additions_ = 0;
    JAX_OPS_KEEP_LOOP
    for (int i = bottom_; i <= top_; ++i) {
      if (i == top_ && (limbs_[i] == int32_t(limbs_[i]) || i == kLimbs - 1)) break;
      top_ += i == top_;
      limbs_[i + 1] += limbs_[i] >> 32;
      limbs_[i] = uint32_t(limbs_[i]);
    }
  }

  void negate() {
    JAX_OPS_KEEP_LOOP
    for (int i = bottom_; i <= top_; ++i) limbs_[i] = -limbs_[i];
    carry();
    while (limbs_[top_] == 0) --top_;
  }

  // The bits of a float64, for a positive sum whose top limb is not zero.
  uint64_t round_positive(bool to_odd) const {
    const auto limb = [&](int depth) { return uint64_t(top_ < depth ? 0 : limbs_[top_ - depth]); };
    const int leading = int(__builtin_bit_cast(uint64_t, double(limbs_[top_])) >> 52) - 1023;
    const int biased = 32 * top_ + kLowestBit + leading + 1023;
    if (biased >= 0x7ff || leading > 31) return 0x7ffull << 52;

    // The first 64 bits, of which the last is set if any later one is.
    const int shift = 31 - leading;
    uint64_t bits = (limb(0) << 32 | limb(1)) << shift | limb(2) >> (32 - shift);
    bits |= uint32_t(limb(2) << shift) != 0;
    JAX_OPS_KEEP_LOOP
    for (int i = bottom_; i < top_ - 2; ++i) bits |= limbs_[i] != 0;
    if (biased < 1) {
      const int dropped = 1 - biased < 63 ? 1 - biased : 63;
      bits = bits >> dropped | (bits << (64 - dropped) != 0);
    }
    const uint64_t kept = bits >> 11, rest = bits & 0x7ff;
    const uint64_t mantissa = to_odd ? kept | (rest != 0) : kept + (rest + (kept & 1) > 0x400);
    return (uint64_t(biased < 1 ? 0 : biased - 1) << 52) + mantissa;
  }

  int bottom_ = kLimbs, top_ = -1;  // The other limbs are zero.
  int additions_ = 0;
  double special_ = 0;
  int64_t limbs_[kLimbs] = {};
};

}  // namespace jax_ops::JAX_OPS_ISA
