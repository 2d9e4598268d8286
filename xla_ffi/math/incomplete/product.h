// A product whose factors may be far outside the range of float64. Only its result must fit.
#pragma once

#include "math/common/exp_core.h"
#include "math/counts/mass.h"

namespace jax_ops::JAX_OPS_ISA::incomplete {

// mantissa 2^k.
struct Factor {
  F64 mantissa, k;

  // |x|. A zero, an infinity or a NaN stays in the mantissa.
  static Factor of(F64 x) {
    const F64 size = abs(x);
    auto [k, mantissa] = centre(size);
    const Mask64 regular = (size > 0.0) & (size < kInfinity);
    return {select(regular, mantissa, size), select(regular, k, 0.0)};
  }
};

inline Factor operator*(Factor a, Factor b) { return {a.mantissa * b.mantissa, a.k + b.k}; }
inline Factor operator/(Factor a, Factor b) { return {a.mantissa / b.mantissa, a.k - b.k}; }

// No factor brings a smaller power of e back into range.
inline constexpr double kLeastExponent = -5000;

// factor e^exponent.
JAX_OPS_RARE F64 times_exp(Factor factor, Pair exponent) {
  const Pair sum = exponent + Pair(kLn2) * factor.k;
  const Scaled power = exp_scaled(Pair(clamp(sum.hi, -1400.0, 1400.0), sum.lo));
  const F64 result = scale(power.mantissa.rounded() * factor.mantissa, power.exponent);
  return select(exponent.hi < kLeastExponent, 0.0, result);
}

// A probability as factor e^exponent.
struct Weight {
  F64 factor;
  Pair exponent;

  static Weight of(counts::Mass<Pair> mass) {
    const Mask64 vanishes = mass.deviance.hi > -2 * kLeastExponent;
    return {1.0 / sqrt(mass.width),
            select(vanishes, Pair(F64(2 * kLeastExponent)), -(mass.deviance + mass.rest))};
  }
};

}  // namespace jax_ops::JAX_OPS_ISA::incomplete
