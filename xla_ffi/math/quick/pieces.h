// A function of a >= 0 as 32 polynomials, from tools/quick_pieces.py.
//
// A piece is numbered by the leading bits of scale * a + offset, so pieces widen or narrow along a.
// Its polynomial is in powers of d = a - node. The node is a float32 at which the function is all
// but a float32 too (Gal's accurate tables), so the constant term needs no low part.
#pragma once

#include "math/quick/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Table>
struct InPiece {
  U32 piece;
  F32 d;

  static InPiece of(F32 a) {
    const U32 piece = to_bits(fma(a, Table::kScale, Table::kOffset)) >> Table::kShift;
    return {piece, a - lookup(Table::kNodes, piece)};
  }

  // What the polynomial has from d^2 on, over d^2.
  template <int kRow = 0>
  F32 bend() const {
    const F32 coefficient = lookup(Table::kBend[kRow], piece);
    if constexpr (kRow + 1 == sizeof Table::kBend / sizeof Table::kBend[0]) {
      return coefficient;
    } else {
      return fma(bend<kRow + 1>(), d, coefficient);
    }
  }
};

struct PieceValue {
  Pair32 y;           // The lo may reach a hundredth of the hi.
  U32 good_quarters;  // Its relative error, for `scaled_down`.

  F32 error() const { return scaled_down(y.hi, good_quarters); }
};

template <class Table>
struct Expanded {
  InPiece<Table> at;
  F32 bend;

  static Expanded of(InPiece<Table> at) { return {at, at.bend()}; }

  // The slope's low part has bits to spare, so the error bound rides in them and saves a lookup.
  PieceValue value() const {
    const F32 value = lookup(Table::kValues, at.piece), slope = lookup(Table::kSlopes, at.piece);
    const F32 slope_lo = lookup(Table::kSlopesLow, at.piece), hi = fma(slope, at.d, value);
    const F32 lo = fma(fma(bend, at.d, slope_lo), at.d, fma(slope, at.d, value - hi));
    return {{hi, lo}, to_bits(slope_lo)};
  }
};

// Past its table, a function either rounds to the table's last value or is left to the op.
enum class Beyond { kFlat, kNotSure };

// The stages from x to the polynomial of |x|.
template <class Table, Beyond kBeyond>
auto pieces_stages() {
  return Stages(
      [](F32 x) {
        return InPiece<Table>::of(kBeyond == Beyond::kFlat ? min(Table::kLimit, abs(x)) : abs(x));
      },
      [](InPiece<Table> at) { return Expanded<Table>::of(at); });
}

template <class Table, Beyond kBeyond>
auto odd_from_pieces() {
  return pieces_stages<Table, kBeyond>().then([](Expanded<Table> expanded, F32 x) {
    const PieceValue size = expanded.value();
    Quick rounded = round_ends(size.y, size.error());
    if (kBeyond == Beyond::kNotSure) rounded = rounded.only_where(abs(x) <= Table::kLimit);
    // Where the slope at zero is 1, a tiny x has no low part to lose.
    if (Table::kSlopes[Table::kFirstPiece] != 1) {
      rounded = rounded.only_where(abs(x) > kLeastQuickResult);
    }
    return rounded.with_sign_of(x);
  });
}

}  // namespace jax_ops::JAX_OPS_ISA
