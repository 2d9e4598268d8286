// x^n for an integer n that may be too long for the float. It comes in two parts, n = high + low:
// `high` is a multiple of 4 and `low` is a short integer, so `low` gives the parity. Once n is too
// long for the two, `high` is rounded, but by then every power of a base but 1 or -1 is out of
// range. Where the float can hold n, the bits are those of `pow`.
#pragma once

#include "math/power/pow.h"

namespace jax_ops::JAX_OPS_ISA {

inline Pair joined_exponent(F64 high, F64 low) {
  return exact_sum(limited_exponent(high), limited_exponent(low));
}

inline F64 joined_exponent(F32 high, F32 low) {
  return limited_exponent(to_f64(high) + to_f64(low));
}

inline auto whole_pow_stages(F64, F64, F64) {
  return Stages([](F64 x, F64, F64) { return log_for_pow(abs(x)); },
                [](Pair ln, F64, F64 high, F64 low) {
                  return exp_for_pow(ln * joined_exponent(high, low)).rounded();
                },
                [](F64 power, F64 x, F64 high, F64 low) {
                  return with_pow_cases<false>(x, high + low, low, power);
                });
}

template <Goal kGoal>
auto short_whole_pow() {
  return log2_for_pow().then(
      [](F64 log2_x, F32, F32 high, F32 low) {
        return power_estimate(log2_x * joined_exponent(high, low));
      },
      [](F64 power, F32 x, F32 high, F32 low) {
        const auto exponent = [&] { return joined_exponent(high, low); };
        const F32 n = high + low;
        return with_pow_cases<false>(x, n, low, rounded_power<kGoal>(power, x, n, exponent));
      });
}

inline auto whole_pow_stages(F32, F32, F32) { return short_whole_pow<Goal::kFloat32>(); }
inline auto whole_pow_for_narrow_stages(F32, F32, F32) { return short_whole_pow<Goal::kNarrow>(); }

// n x^(n - 1).
inline F64 whole_pow_derivative_x(F64 x, F64 high, F64 low) {
  const F64 n = high + low;
  return with_pow_cases<true>(x, n, low, regular_pow_slope(x, n, joined_exponent(high, low - 1.0)));
}

inline auto whole_pow_derivative_x_stages(F32, F32, F32) {
  return log2_for_pow().then(
      [](F64 log2_x, F32, F32 high, F32 low) {
        return exp2_for_pow(log2_x * (joined_exponent(high, low) - 1.0));
      },
      [](F64 power, F32 x, F32 high, F32 low) {
        const F32 n = high + low;
        const F64 factor = to_f64(select(abs(x) == 1.0, n, limited_exponent(n)));
        return with_pow_cases<true>(x, n, low, round_to<F32>(factor * power));
      });
}

JAX_OPS_OP(149, whole_pow, 3, kCostly);
JAX_OPS_OP(150, whole_pow_derivative_x, 3, kCostly);
JAX_OPS_OP(333, whole_pow_for_narrow, 3, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
