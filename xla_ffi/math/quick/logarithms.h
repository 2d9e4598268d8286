// ln x = -k ln 2 - ln m + ln(1 + r), where c = 2^k m is 1 / x rounded to six bits, and r = c x - 1.
// So r is exact, |r| <= 2^-6 or barely more, and a table has ln m.
#pragma once

#include "math/common/polynomial.h"
#include "math/quick/roots.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, c is subnormal.
inline constexpr double kQuickLogLimit = 0x1p126;

// The error has an absolute bound too, which leaves little doubt of a large result. Its second term
// is for the roundings of the low part of k log(2).
template <class Base = NaturalLog>
Quick round_logarithm(Pair32 y) {
  constexpr double kError = 0x1p-34 + 0x1p-15 * __builtin_fabs(Base::kOfTwo[1]);
  return round_ends(y, min(kError, scaled_down(abs(y.hi), 4 * 29)));
}

struct ReducedLog {
  F32 c, r;

  static ReducedLog of(F32 x) {
    const F32 c = from_bits((to_bits(rough_reciprocal(x)) + (1u << 17)) & (~0u << 18));
    return {c, fma(c, x, -1.0)};
  }

  // In the base of a table, whose high parts are short enough to add up exactly.
  template <class Base>
  Pair32 logarithm() const {
    const F32 k = exponent_of(c);
    const U32 m = to_bits(c) >> 18;
    const F32 whole = fma(k, -Base::kOfTwo[0], lookup(Base::kOfInverses[0], m));
    F32 whole_lo = lookup(Base::kOfInverses[1], m);
    if constexpr (Base::kOfTwo[1] != 0) whole_lo = fma(k, -Base::kOfTwo[1], whole_lo);
    const F32 hi = fma(r, Base::kSlope, whole);
    return {hi, fma(horner(r, Base::kTail), r, fma(r, Base::kSlope, whole - hi) + whole_lo)};
  }
};

template <class Base>
auto quick_logarithm() {
  return Stages([](F32 x) { return ReducedLog::of(x); },
                [](ReducedLog x) { return x.logarithm<Base>(); },
                [](Pair32 y, F32 x) {
                  return round_logarithm<Base>(y).only_where(is_from_zero_to(x, kQuickLogLimit));
                });
}

inline auto log_quick(F32) { return quick_logarithm<NaturalLog>(); }
inline auto log2_quick(F32) { return quick_logarithm<BinaryLog>(); }
inline auto log10_quick(F32) { return quick_logarithm<DecimalLog>(); }

// The same with r + r_lo for r.
struct ReducedLogOfPair {
  ReducedLog most;
  F32 r_lo;

  Pair32 logarithm() const {
    const Pair32 y = most.logarithm<NaturalLog>();
    return {y.hi, y.lo + fma(-most.r, r_lo, r_lo)};
  }
};

// Where c is 1, r is x itself. Elsewhere r_lo has what 1 + x loses.
inline auto log1p_quick(F32) {
  return Stages(
      [](F32 x) {
        const F32 sum = 1.0 + x;
        auto [c, r] = ReducedLog::of(sum);
        const Mask32 is_far = c != 1.0;
        return ReducedLogOfPair{{c, select(is_far, r, x)},
                                select(is_far, (x - (sum - 1.0)) * c, 0.0)};
      },
      [](ReducedLogOfPair x) { return x.logarithm(); },
      [](Pair32 y, F32 x) {
        const Mask32 in_range = is_from_zero_to(1.0 + x, 0x1p24);
        return round_logarithm(y).only_where(in_range).with_sign_of(x);
      });
}

// ln(x + sqrt(x^2 - 1)). A square that overflows makes the estimate NaN.
inline auto acosh_quick(F32) {
  return Stages(
      [](F32 x) {
        const F32 hi = fma(x, x, -1.0);
        const Pair32 square = Pair32::product(x, x);
        const F32 less_one = square.hi - 1.0;
        // Each of these differences is exact, or too small to matter.
        return Pair32(hi, (less_one - hi) + (square.lo + ((square.hi - less_one) - 1.0)));
      },
      [](Pair32 square) { return quick_sqrt(square); },
      [](Pair32 root, F32 x) {
        const Pair32 sum = Pair32::ordered_sum(x, root.hi);
        const ReducedLog most = ReducedLog::of(sum.hi);
        return ReducedLogOfPair{most, (sum.lo + root.lo) * most.c};
      },
      [](ReducedLogOfPair sum, F32 x) {
        return round_logarithm(sum.logarithm()).only_where(x > 1.0);
      });
}

}  // namespace jax_ops::JAX_OPS_ISA
