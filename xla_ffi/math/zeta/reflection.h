// The Hurwitz zeta function at a q that is not positive and finite.
//
// For q < 0, s must be whole. With r the distance from q to the nearest integer, the sum over all
// integers k is made of zeta(s, r) and zeta(s, 1 - r), and that over k < 0 is zeta(s, 1 - q), up to
// signs. For an odd s the three cancel beside each half-integer, so they are added up in pairs.
#pragma once

#include "math/zeta/hurwitz.h"

namespace jax_ops::JAX_OPS_ISA::hurwitz {

// After this many terms the rest needs no pairs, even times the factorial in polygamma.
inline constexpr int kReflectedTerms = 10;

// r^s zeta(s, start), for r <= start.
JAX_OPS_RARE Pair sum_in_pairs(F64 s, F64 r, Pair start) {
  const U64 exponent = whole_exponent(s);
  Pair head(0.0), last(0.0);
  JAX_OPS_KEEP_LOOP
  for (int k = 0; k <= kReflectedTerms; ++k) {
    head = head + last;
    last = by_squaring(normalized(Pair(r) / (start + F64(k))), exponent);
  }
  const F64 a = start.hi + kReflectedTerms;
  return head + last.hi * (a / (s - 1.0) + corrections<kCorrections<F64>>(s, a));
}

// Those terms that a negative q leaves when the others cancel exactly start from here.
inline F64 mirrored(F64 q) { return select(q < 0.0, 1.0 - q, q); }

// `usual` is for mirrored(q), and stands where q is positive and finite. The masks describe s,
// which may have been rounded.
JAX_OPS_RARE Reduced reduce_unusual(Reduced usual, F64 s, Mask64 whole, Mask64 odd, F64 q) {
  const F64 offset = q - rint(q), distance = abs(offset);
  const Mask64 cancels_exactly = whole & odd & (q < 0.0) & (distance == 0.5);
  const Mask64 reflected = whole & (q < 0.0) & (distance > 0.0) & ~cancels_exactly;

  // A pole has a sign if s is even, or if it is at a zero, whose sign tells the side.
  const F64 at_zero = flip_sign(F64(kInfinity), select(whole & odd, q, 0.0));
  const F64 at_negative = select(whole & ~odd & isfinite(q), kInfinity, F64(kNaN));
  const F64 limit = select(q == 0.0, at_zero, select(q == kInfinity, 0.0, at_negative));
  const Mask64 stands = ((q > 0.0) & (q < kInfinity)) | cancels_exactly;
  const Reduced others = {select(stands, usual.base, 1.0), select(stands, usual.sum, limit)};
  if (!any(reflected)) return others;

  const F64 r = max(distance, 1 / kLargestRatio), exponent = select(reflected, s, 2.0);
  const Pair near_side = sum_in_pairs(exponent, r, Pair(r));
  const Pair far_side = sum_in_pairs(exponent, r, exact_sum(1.0, -r));
  const Pair left_out = sum_in_pairs(exponent, r, exact_sum(1.0, abs(q)));
  const Pair total = select(odd, flip_sign(near_side - far_side, offset) + left_out,
                            near_side + far_side - left_out);
  return {select(reflected, distance, others.base),
          select(reflected, total.hi / distance, others.sum)};
}

}  // namespace jax_ops::JAX_OPS_ISA::hurwitz
