// Functions held as a table with a polynomial in each row, from tools/piecewise.py.
#pragma once

#include "math/common/polynomial.h"

namespace jax_ops::JAX_OPS_ISA {

// row[kFirst] + x row[kFirst + kStep] + x^2 row[kFirst + 2 kStep] + ...
template <int kFirst = 0, int kStep = 1, int kColumns>
F64 horner(F64 x, const Row<kColumns>& row) {
  if constexpr (kFirst + kStep >= kColumns) {
    return row[kFirst];
  } else {
    return fma(horner<kFirst + kStep, kStep>(x, row), x, row[kFirst]);
  }
}

// Sixteen pieces to a binade, numbered by a float64's exponent and first four fraction bits.
inline constexpr int kPieceShift = 48;

// The tabulated function at x + x_lo, for x >= 0, where x_lo is a tiny F64 or absent. The pieces
// cover four binades of x + offset, so they widen as x grows. A row has the powers of the distance
// from its centre, the first two as pairs. The result is not normalised.
inline Pair piecewise(const double (&table)[64][12], double offset, F64 x, auto... x_lo) {
  const U64 piece = (to_bits(x + offset) + (1ull << (kPieceShift - 1))) >> kPieceShift;
  const F64 d = ((x - (from_bits(piece << kPieceShift) - offset)) + ... + x_lo);
  const Row<12> row = lookup(table, piece);
  const F64 hi = fma(row[2], d, row[0]);
  const F64 lo = fma(row[2], d, row[0] - hi) + row[1];
  const F64 d2 = d * d;
  return {hi, fma(fma(horner<4, 2>(d2, row), d, horner<3, 2>(d2, row)), d, lo)};
}

}  // namespace jax_ops::JAX_OPS_ISA
