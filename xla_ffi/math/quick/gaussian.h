// The tails of the normal distribution, as a Gaussian times a table of pieces.
#pragma once

#include "math/quick/exponentials.h"
#include "math/quick/pieces.h"

namespace jax_ops::JAX_OPS_ISA {

// Rounds |offset + tail|, for an offset that is zero or larger than the tail.
inline Quick round_sum(F32 offset, PieceValue tail) {
  const Pair32 sum = Pair32::ordered_sum(offset, tail.y.hi);
  auto [value, sure] = round_ends({sum.hi, sum.lo + tail.y.lo}, tail.error());
  return {abs(value), sure};
}

// The stages of e^(-a^2 / kDivisor) times the table's function of a = |x|.
template <class Table, int kDivisor>
auto quick_tail() {
  struct Reduced {
    ReducedExp gaussian;
    InPiece<Table> at;
  };
  struct Factors {
    Pair32 gaussian;
    PieceValue ratio;
  };
  return Stages(
      [](F32 x) {
        const F32 a = min(Table::kLimit, abs(x));
        const Pair32 exponent = Pair32::product(a, a * (-1.0 / kDivisor));
        return Reduced{ReducedExp::of(exponent.hi, exponent.lo), InPiece<Table>::of(a)};
      },
      [](Reduced x) {
        return Factors{ScaledPair32{x.gaussian.mantissa(), x.gaussian.k()}.value(),
                       Expanded<Table>::of(x.at).value()};
      },
      [](Factors x) {
        const Pair32 most = x.gaussian * x.ratio.y.hi;
        return PieceValue{{most.hi, fma(x.gaussian.hi + x.gaussian.lo, x.ratio.y.lo, most.lo)},
                          x.ratio.good_quarters};
      });
}

// erfc(-a) = 2 - erfc(a).
inline auto erfc_quick(F32) {
  return quick_tail<ErfcxPieces, 1>().then([](PieceValue tail, F32 x) {
    return round_sum(select(x < 0.0, F32(-2.0), 0.0), tail).only_where(x < ErfcxPieces::kLimit);
  });
}

// ndtr(a) = 1 - ndtr(-a).
inline auto ndtr_quick(F32) {
  return quick_tail<NormalRatioPieces, 2>().then([](PieceValue tail, F32 x) {
    return round_sum(select(x > 0.0, F32(-1.0), 0.0), tail)
        .only_where(x > -NormalRatioPieces::kLimit);
  });
}

// gelu(x) = max(x, 0) - a ndtr(-a).
inline auto gelu_quick(F32) {
  return quick_tail<NormalRatioPieces, 2>().then([](PieceValue tail, F32 x) {
    constexpr double kLimit = NormalRatioPieces::kLimit;
    tail.y = tail.y * min(kLimit, abs(x));
    const Mask32 in_range = (x > -kLimit) & (abs(x) > kLeastQuickResult);
    return round_sum(-max(0.0, x), tail).only_where(in_range).with_sign_of(x);
  });
}

}  // namespace jax_ops::JAX_OPS_ISA
