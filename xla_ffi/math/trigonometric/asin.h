// Up to 1/2, asin is a polynomial. Above, asin x = pi/2 - 2 asin t with t = sqrt((1 - x) / 2).
#pragma once

#include "math/common/rounding.h"
#include "math/trigonometric/atan2.h"

namespace jax_ops::JAX_OPS_ISA {

// The argument t of the polynomial, for a size |x|.
struct AsinArgument {
  Mask64 outer;  // Whether the size is above 1/2.
  F64 z;         // t^2
  F64 u;         // 2t in the outer lanes, and t in the others.

  explicit AsinArgument(F64 size)
      : outer(size > 0.5),
        z(min(size * size, fma(size, -0.5, 0.5))),
        u(select(outer, sqrt(fma(size, -2.0, 2.0)), size)) {}

  // 2 asin t in the outer lanes, and asin t in the others. The lo may reach 5% of the hi.
  Pair angle() const {
    const F64 u_lo = select(outer, fma(-u, u, z * 4.0) / fma(u, 2.0, 0x1p-100), 0.0);
    return {u, fma(u * z, even_odd_horner(z, z * z, kAsinTail), u_lo)};
  }
  F64 angle_estimate() const { return u * even_odd_horner(z, z * z, kAsinEstimate); }
};

// quarter_turns pi/2 + angle, where the first term is zero or no smaller in exponent.
inline F64 add_quarter_turns(F64 quarter_turns, Pair angle) {
  const Pair head = ordered_sum(quarter_turns * kHalfPi.hi, angle.hi);
  return head.hi + (fma(quarter_turns, kHalfPi.lo, head.lo) + angle.lo);
}

inline F64 asin(F64 x) {
  const AsinArgument argument(abs(x));
  return copysign(add_quarter_turns(select(argument.outer, -1.0, 0.0), argument.angle()), x);
}

inline F64 asin_estimate(F64 x) {
  const AsinArgument argument(abs(x));
  return copysign(argument.angle_estimate() - select(argument.outer, kHalfPi.hi, 0.0), x);
}

// sqrt(1 - x^2) for a float32 inside (-1, 1).
inline Pair other_leg(F64 x) { return sqrt(exact_sum(1.0, -x * x)); }

inline Pair asin_precise(F64 x) { return atan2_precise(Pair(x), other_leg(x)); }

template <ShortFloat V>
V asin(V x) {
  return correctly_rounded<asin_estimate, 35, asin, asin_precise>(x);
}

template <FloatVector V>
V asin_derivative(V x) {
  return 1 / sqrt(fma(-x, x, V(1)));
}

JAX_OPS_OP(163, asin, 1, kCostly);
JAX_OPS_OP(173, asin_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
