// Division with a remainder. fmod has the sign of x, as in C; remainder has the sign of y and goes
// with floor_divide, as in NumPy. Integer division by zero gives 0.
#pragma once

#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

// x mod y for x >= 0 and 0 < y < inf, where x / y is short enough to be an exact integer. The
// quotient may round up to the next integer, but the residue is exact either way.
template <FloatVector V>
V reduce_once(V x, V y) {
  const V residue = fma(-floor(x / y), y, x);
  return select(residue < 0.0, residue + y, residue);
}

// Takes off 50 or more bits a turn, with y scaled up by a power of two to lie that far below x.
JAX_OPS_RARE F64 reduce_fully(F64 x, F64 y) {
  constexpr uint64_t kExponentBits = 0x7ffull << 52;
  const U64 fraction = to_bits(select(y < 0x1p-1022, y * 0x1p54, y)) & ~kExponentBits;
  do {
    x = reduce_once(x, max(from_bits((to_bits(x) & kExponentBits) | fraction) * 0x1p-51, y));
  } while (any(x >= y));
  return x;
}

template <FloatVector V>
V fmod(V x, V y) {
  constexpr double kExactQuotient = kSame<V, F32> ? 0x1p24 : 0x1p53;
  const V size = abs(x), modulus = abs(y);
  V residue = select(size < modulus, size, reduce_once(size, modulus));
  const auto far = (size >= modulus * kExactQuotient) & isfinite(x) & (y != 0.0);
  if (any(far)) [[unlikely]] {
    const F64 exact =
        reduce_fully(to_f64(select(far, size, 0.0)), to_f64(select(far, modulus, 1.0)));
    residue = select(far, round_to<V>(exact), residue);
  }
  return copysign(residue, x);
}

// Whether a truncated division has to step down to become a floored one.
template <Vector V>
auto overshoots(V residue, V y) {
  return (residue != 0) & ((residue < 0) ^ (y < 0));
}

template <FloatVector V>
V remainder(V x, V y) {
  const V residue = fmod(x, y);
  return copysign(select(overshoots(residue, y), residue + y, residue), y);
}

// x - residue is a multiple of y but for its rounding, so the nearest integer is the quotient.
template <FloatVector V>
V floor_divide(V x, V y) {
  const V residue = fmod(x, y);
  const V nearly = (x - residue) / y - select(overshoots(residue, y), V(1.0), 0.0);
  const V below = floor(nearly);
  const V quotient = select(nearly - below > 0.5, below + 1.0, below);
  return select(y == 0.0, x / y, flip_sign(copysign(quotient, x), y));
}

// The derivative of fmod in y: minus the truncated quotient, which x / y may overstate.
template <FloatVector V>
V fmod_derivative_y(V x, V y) {
  return -flip_sign(flip_sign(floor_divide(abs(x), abs(y)), x), y);
}

// Dividing by 0, or the least integer by -1, would trap; dividing by 1 leaves no residue either.
template <IntegerVector V>
V safe_divisor(V y) {
  if constexpr (Signed<typename V::Element>) y = select(y == -1, 1, y);
  return select(y == 0, 1, y);
}

template <IntegerVector V>
V fmod(V x, V y) {
  return x - x / safe_divisor(y) * safe_divisor(y);
}

template <IntegerVector V>
V remainder(V x, V y) {
  const V residue = fmod(x, y);
  if constexpr (Signed<typename V::Element>) {
    return select(overshoots(residue, y), residue + y, residue);
  }
  return residue;
}

template <IntegerVector V>
V floor_divide(V x, V y) {
  V quotient = x / safe_divisor(y);
  if constexpr (Signed<typename V::Element>) {
    quotient = select(y == -1, -x, select(overshoots(x - quotient * y, y), quotient - 1, quotient));
  }
  return select(y == 0, 0, quotient);
}

JAX_OPS_OP(44, fmod, 2, kCostly);
JAX_OPS_OP(45, remainder, 2, kCostly);
JAX_OPS_OP(46, floor_divide, 2, kCostly);
JAX_OPS_OP(47, fmod_derivative_y, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
