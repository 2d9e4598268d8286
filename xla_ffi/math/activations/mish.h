// mish(x) = x tanh(softplus(x)) = x n / (n + 2), with n = e (e + 2) and e = e^x.
#pragma once

#include "math/activations/tail.h"
#include "math/common/exp_ratio.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, mish(x) rounds to x and its derivative to 1.
inline constexpr double kMishLinearLimit = 24;

// e = mantissa power. The sums are not normalised, but their lo is within a few ULP of their hi.
struct MishTerms {
  Pair mantissa;
  SmallPower power;
  Pair e_plus_2, n_mantissa, n_plus_2;

  explicit MishTerms(Scaled e)
      : mantissa(normalized(e.mantissa)),
        power(e.exponent),
        e_plus_2(scaled_plus_2(mantissa)),
        n_mantissa(mantissa * e_plus_2),
        n_plus_2(scaled_plus_2(n_mantissa)) {}

 private:
  Pair scaled_plus_2(Pair x) const {
    const F64 term = x.hi * power.value();
    const Pair sum = ordered_sum(max(2.0, term), min(2.0, term));
    return {sum.hi, fma(x.lo, power.value(), sum.lo)};
  }
};

inline F64 mish(F64 x) {
  const F64 clamped = clamp(x, -kTailLimit, kMishLinearLimit);
  const MishTerms terms(exp_scaled(clamped));
  const Pair gate = terms.n_mantissa / terms.n_plus_2;
  // x comes last, and the gate is about 2^-k: so neither a tiny x nor a tiny e underflows early.
  const F64 mantissa = fma(gate.hi, clamped, gate.lo * clamped);
  return select(x > kMishLinearLimit, x, copysign(terms.power.times(mantissa), x));
}

inline auto mish_estimate() {
  return Stages([](F32 x) { return to_f64(max(-kTailShortLimit, x)); },
                [](F64 x) {
                  auto [top, bottom] = exp2_ratio(min(kMishLinearLimit, x), kLog2E.hi);
                  const F64 twice_bottom = bottom + bottom;
                  const F64 n = top * (top + twice_bottom);
                  return Ratio{x * n, fma(twice_bottom, bottom, n)};
                },
                Quotient());
}

inline Pair mish_precise(F64 x) {
  const Pair e = exp_precise(Pair(x));
  const Pair n = e * (e + 2.0);
  return n / (n + 2.0) * x;
}

template <ShortFloat V>
auto mish_stages(V) {
  return correctly_rounded<V, 43, mish, mish_precise, Underflow::kYes>(mish_estimate());
}

// e ((e + 2) (n + 2) + 4 x (e + 1)) / (n + 2)^2.
inline F64 mish_derivative(F64 x) {
  const F64 clamped = clamp(x, -kTailLimit, kMishLinearLimit);
  auto [mantissa, power, e_plus_2, n_mantissa, n_plus_2] = MishTerms(exp_scaled(clamped));
  const Pair e_plus_1 = {e_plus_2.hi - 1.0, e_plus_2.lo};
  const Pair factor = e_plus_2 * n_plus_2 + e_plus_1 * (4.0 * clamped);
  return power.times((mantissa * factor).rounded() / (n_plus_2 * n_plus_2).rounded());
}
inline auto mish_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(clamp(x, -kTailShortLimit, kMishLinearLimit)); },
                [](F64 x) {
                  const F64 e = exp_estimate_in_range(x), n_plus_2 = fma(e, e + 2.0, 2.0);
                  const F64 factor = fma(e + 2.0, n_plus_2, x * fma(e, 4.0, 4.0));
                  return Ratio{e * factor, n_plus_2 * n_plus_2};
                },
                Quotient(), Narrowing());
}

inline F64 mish_of_subnormal(F64 x) {
  const MishTerms at_zero(exp_scaled(F64(0.0)));
  return (at_zero.n_mantissa / at_zero.n_plus_2).hi * x;
}

JAX_OPS_OP(270, mish, 1, kCostly);
JAX_OPS_OP(271, mish_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
