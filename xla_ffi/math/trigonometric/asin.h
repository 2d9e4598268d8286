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

  static AsinArgument of(F64 size) {
    const Mask64 outer = size > 0.5;
    return {outer, min(size * size, fma(size, -0.5, 0.5)),
            select(outer, sqrt(fma(size, -2.0, 2.0)), size)};
  }

  // 2 asin t in the outer lanes, and asin t in the others. The lo may reach 5% of the hi.
  Pair angle() const {
    const F64 u_lo = select(outer, fma(-u, u, z * 4.0) / fma(u, 2.0, 0x1p-100), 0.0);
    return {u, fma(u * z, even_odd_horner(z, z * z, kAsinTail), u_lo)};
  }
};

// quarter_turns pi/2 + angle, where the first term is zero or no smaller in exponent.
inline F64 add_quarter_turns(F64 quarter_turns, Pair angle) {
  const Pair head = ordered_sum(quarter_turns * kHalfPi.hi, angle.hi);
  return head.hi + (fma(quarter_turns, kHalfPi.lo, head.lo) + angle.lo);
}

inline F64 asin(F64 x) {
  const auto argument = AsinArgument::of(abs(x));
  return copysign(add_quarter_turns(select(argument.outer, -1.0, 0.0), argument.angle()), x);
}

// An estimate of asin t, as t and asin(t) / t: the root is slow, so a later stage multiplies them.
struct AsinFactors {
  F64 t, ratio;
};

// The square of a float32 is exact, so its root is |x| again in the inner lanes.
inline auto asin_factors() {
  return Stages(
      [](F32 x) {
        const F64 size = to_f64(abs(x));
        return min(size * size, fma(size, -0.5, 0.5));
      },
      [](F64 z) { return AsinFactors{sqrt(z), even_odd_horner(z, z * z, kAsinEstimate)}; });
}

// sqrt(1 - x^2) for a float32 inside (-1, 1).
inline Pair other_leg(F64 x) { return sqrt(exact_sum(1.0, -x * x)); }

inline Pair asin_precise(F64 x) { return atan2_precise(Pair(x), other_leg(x)); }

template <ShortFloat V>
auto asin_stages(V) {
  const auto estimate = asin_factors().then([](AsinFactors y, F32 x) {
    const F64 angle = y.t * y.ratio;
    return select(abs(x) > 0.5, fma(angle, -2.0, kHalfPi.hi), angle);
  });
  return correctly_rounded<V, 35, asin, asin_precise>(estimate, WithSignOfX());
}

template <FloatVector V>
V asin_derivative(V x) {
  return 1 / sqrt(fma(-x, x, V(1)));
}

inline F64 asin_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(163, asin, 1, kCostly);
JAX_OPS_OP(173, asin_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
