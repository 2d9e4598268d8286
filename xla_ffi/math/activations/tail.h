// What the smooth activations share. Most follow from their negative tail, where the relative
// error is hardest to keep: the tail is found at -|x|, and reflected.
#pragma once

#include "math/common/exp_core.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, x e^-x rounds to zero. Clamping keeps infinities on the fast path.
inline constexpr double kTailShortLimit = 200;
inline constexpr double kTailLimit = 800;

inline F64 into_tail(F64 x, double limit = kTailLimit) { return max(-limit, copysign(x, -1.0)); }

// x g(x) is x / 2 and a trace more if x is tiny, so every other subnormal float32 would be a tie
// that only the slowest precision breaks. This makes the trace show in float64.
template <F64 (*kGated)(F64)>
F64 with_tie_broken(F64 x) {
  const F64 y = kGated(x);
  return select(abs(x) < 0x1p-100, fma(abs(y), 0x1p-30, y), y);
}

// g(x) from g(-|x|), where g(x) + g(-x) = 1.
inline F64 reflect_gate(F64 x, F64 tail) { return select(signbit(x), tail, 1.0 - tail); }

// x g(x) from -|x| g(-|x|), for such a g.
inline F64 reflect_gated(F64 x, F64 tail) { return max(-0.0, x) + tail; }

// The same for a subnormal x, where g is 1/2.
inline F64 gated_subnormal(F64 x) { return reflect_gated(x, -0.5 * abs(x)); }

// e / (1 + e) for e <= 1, as a mantissa and a power, so that a product with it rounds once.
struct Logistic {
  Pair mantissa;
  SmallPower power;

  // The residual of the quotient q is (hi + lo) (1 - q power) - q, and 1 - q power is also the
  // reciprocal of the divisor. So one division does.
  static Logistic of(Scaled e) {
    const SmallPower power(e.exponent);
    auto [hi, lo] = e.mantissa;
    const F64 quotient = (hi + lo) / fma(hi + lo, power.value(), 1.0);
    const F64 share = quotient * power.value(), rest = 1.0 - share;
    return {{quotient, fma(lo, rest, fma(-share, hi, hi - quotient)) * rest}, power};
  }

  F64 times(F64 factor) const {
    return power.times(fma(factor, mantissa.hi, factor * mantissa.lo));
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
