// mish(x) = x tanh(softplus(x)) = x n / (n + 2), with n = e (e + 2) and e = e^x.
#pragma once

#include "math/activations/tail.h"
#include "math/common/exp_ratio.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, mish(x) rounds to x and its derivative to 1.
inline constexpr double kMishLinearLimit = 24;

struct MishTerms {
  Exponential e;
  Pair e_plus_2, n_plus_2;

  explicit MishTerms(F64 x)
      : e(exp_scaled(x)), e_plus_2(e.value + 2.0), n_plus_2(e.value * e_plus_2 + 2.0) {}
};

inline F64 mish(F64 x) {
  const F64 clamped = clamp(x, -kTailLimit, kMishLinearLimit);
  auto [e, e_plus_2, n_plus_2] = MishTerms(clamped);
  const Pair gate = e.mantissa * e_plus_2 / n_plus_2;
  // x comes last, and the gate is about 2^-k: so neither a tiny x nor a tiny e underflows early.
  const F64 mantissa = fma(gate.hi, clamped, gate.lo * clamped);
  return select(x > kMishLinearLimit, x, copysign(scale(mantissa, e.exponent), x));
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
  auto [e, e_plus_2, n_plus_2] = MishTerms(clamped);
  const Pair e_plus_1 = {e_plus_2.hi - 1.0, e_plus_2.lo};
  const Pair factor = e_plus_2 * n_plus_2 + e_plus_1 * (4.0 * clamped);
  return scale((e.mantissa * factor).rounded() / (n_plus_2 * n_plus_2).rounded(), e.exponent);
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

JAX_OPS_OP(270, mish, 1, kCostly);
JAX_OPS_OP(271, mish_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
