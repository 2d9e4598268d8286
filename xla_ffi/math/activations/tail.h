// What the smooth activations share. Most follow from their negative tail, where the relative
// error is hardest to keep: the tail is found at -|x|, and reflected.
#pragma once

#include "math/common/exp_core.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, x e^-x rounds to zero. Clamping keeps infinities on the fast path.
inline constexpr double kTailShortLimit = 200;
inline constexpr double kTailLimit = 800;

// g(x) from g(-|x|), where g(x) + g(-x) = 1.
inline F64 reflect_gate(F64 x, F64 tail) { return select(signbit(x), tail, 1.0 - tail); }

// x g(x) from |x| g(-|x|), for such a g.
inline F64 reflect_gated(F64 x, F64 tail) { return max(-0.0, x) - tail; }

// x g(x) is x / 2 and a trace more if x is tiny, so every other subnormal float32 would be a tie
// that only the slowest precision breaks. This makes the trace show in float64.
template <F64 (*kGated)(F64)>
F64 with_tie_broken(F64 x) {
  const F64 y = kGated(x);
  return select(abs(x) < 0x1p-100, fma(abs(y), 0x1p-30, y), y);
}

// An exponential in two forms: scaled, as a factor that must not underflow early, and plain, as a
// term beside 1.
struct Exponential {
  Pair mantissa;
  U64 exponent;
  Pair value;

  explicit Exponential(Scaled power)
      : mantissa(normalized(power.mantissa)),
        exponent(power.exponent),
        value(mantissa.hi * scale(1.0, exponent), mantissa.lo * scale(1.0, exponent)) {}

  // c + value, for c >= value. Its lo is within an ULP of its hi.
  Pair plus(double c) const {
    const Pair sum = ordered_sum(c, value.hi);
    return {sum.hi, sum.lo + value.lo};
  }

  // value * factor / divisor.
  F64 times(F64 factor, Pair divisor) const {
    return Scaled{mantissa * factor / divisor, exponent}.rounded();
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
