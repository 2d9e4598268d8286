// Double-double arithmetic: a value as the unevaluated sum of two float64, good to about 2^-100.
// It assumes finite values and no underflow; callers select their special cases.
#pragma once

#include "lanes/narrow.h"

namespace jax_ops::JAX_OPS_ISA {

// A constant to twice the precision of a double.
struct PairConstant {
  double hi, lo;
};

inline constexpr PairConstant kOne = {1, 0};

struct Pair {
  F64 hi, lo;

  Pair() = default;
  Pair(F64 high, F64 low) : hi(high), lo(low) {}
  Pair(PairConstant constant) : hi(constant.hi), lo(constant.lo) {}
  explicit Pair(F64 exact) : hi(exact), lo(0.0) {}

  F64 rounded() const { return hi + lo; }
};

// a + b exactly, given that a is zero or its exponent is no less than b's.
inline Pair ordered_sum(F64 a, F64 b) {
  const F64 sum = a + b;
  return {sum, b - (sum - a)};
}

inline Pair exact_sum(F64 a, F64 b) {
  const F64 sum = a + b;
  const F64 b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

inline Pair exact_product(F64 a, F64 b) {
  const F64 product = a * b;
  return {product, fma(a, b, -product)};
}

// The same value with |lo| at most half an ULP of hi.
inline Pair normalized(Pair a) { return ordered_sum(a.hi, a.lo); }

inline Pair operator-(Pair a) { return {-a.hi, -a.lo}; }

// Sums are normalised, and their error is relative to the larger operand.
inline Pair operator+(Pair a, F64 b) {
  const Pair sum = exact_sum(a.hi, b);
  return ordered_sum(sum.hi, sum.lo + a.lo);
}
inline Pair operator+(Pair a, Pair b) {
  const Pair sum = exact_sum(a.hi, b.hi);
  return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}
inline Pair operator-(Pair a, F64 b) { return a + -b; }
inline Pair operator-(Pair a, Pair b) { return a + -b; }

// Products, quotients and roots need |lo| within a few ULP of hi, and leave it so.
inline Pair operator*(Pair a, F64 b) {
  const Pair product = exact_product(a.hi, b);
  return {product.hi, fma(a.lo, b, product.lo)};
}
inline Pair operator*(Pair a, Pair b) {
  const Pair product = a * b.hi;
  return {product.hi, fma(a.hi, b.lo, product.lo)};
}

inline Pair operator/(Pair a, Pair b) {
  const F64 inverse = 1.0 / b.hi;
  const F64 quotient = a.hi * inverse;
  return {quotient, fma(-quotient, b.lo, fma(-quotient, b.hi, a.hi) + a.lo) * inverse};
}

// For a > 0.
inline Pair sqrt(Pair a) {
  const F64 root = sqrt(a.hi);
  return {root, (fma(-root, root, a.hi) + a.lo) / (root + root)};
}

inline Pair select(Mask64 mask, Pair yes, Pair no) {
  return {select(mask, yes.hi, no.hi), select(mask, yes.lo, no.lo)};
}

inline Pair flip_sign(Pair a, F64 sign) { return {flip_sign(a.hi, sign), flip_sign(a.lo, sign)}; }

// A float64 that rounds to any shorter format as a itself does. A hi that is zero, infinite or NaN
// stands for itself.
inline F64 to_odd(Pair a) {
  const Pair sum = normalized(a);
  const F64 excess = flip_sign(sum.lo, sum.hi);
  const F64 odd = to_odd(sum.hi, abs(excess) > 0.0, excess < 0.0);
  return select(isfinite(a.hi) & (a.hi != 0.0), odd, a.hi);
}

}  // namespace jax_ops::JAX_OPS_ISA
