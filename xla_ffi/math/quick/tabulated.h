// The functions that are one table of pieces.
#pragma once

#include "math/constants/pi.h"
#include "math/quick/pieces.h"

namespace jax_ops::JAX_OPS_ISA {

inline auto erf_quick(F32) { return odd_from_pieces<ErfPieces, Beyond::kFlat>(); }
inline auto tanh_quick(F32) { return odd_from_pieces<TanhPieces, Beyond::kFlat>(); }
inline auto asinh_quick(F32) { return odd_from_pieces<AsinhPieces, Beyond::kNotSure>(); }
inline auto asin_quick(F32) { return odd_from_pieces<AsinPieces, Beyond::kNotSure>(); }
inline auto atanh_quick(F32) { return odd_from_pieces<AtanhPieces, Beyond::kNotSure>(); }
inline auto erfinv_quick(F32) { return odd_from_pieces<ErfinvPieces, Beyond::kNotSure>(); }

// pi/2 - asin x.
inline auto acos_quick(F32) {
  return pieces_stages<AsinPieces, Beyond::kNotSure>().then([](Expanded<AsinPieces> at, F32 x) {
    const PieceValue asin = at.value();
    const Pair32 quarter_turn(kHalfPi);
    const Pair32 turn = {flip_sign(-quarter_turn.hi, x), flip_sign(-quarter_turn.lo, x)};
    const Pair32 sum = Pair32::ordered_sum(turn.hi, asin.y.hi);
    auto [value, sure] =
        round_ends({sum.hi, asin.y.lo + (sum.lo + turn.lo)}, max(0x1p-40, asin.error()));
    return Quick{abs(value), sure & (abs(x) <= AsinPieces::kLimit)};
  });
}

}  // namespace jax_ops::JAX_OPS_ISA
