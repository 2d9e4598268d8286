// x^y = e^(y ln|x|), with the signs and special cases of C99.
// The exponential magnifies the error of the logarithm by up to 745, so that needs 12 extra bits.
#pragma once

#include "math/common/binary_rounding.h"
#include "math/common/exp_core.h"
#include "math/common/mantissa.h"
#include "math/common/op.h"
#include "math/constants/pow.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this exponent, the power of any base but 1 is far out of range.
inline constexpr double kPowExponentLimit = 0x1p70;
// Past these, e^t in float64 and 2^t in float32 stay out of range under any factor used here.
inline constexpr double kPowLimit = 1400;
inline constexpr double kPowShortLimit = 500;

// ln x for positive finite x, normalised, within 2^-66. A table has c near 1 / mantissa, so short
// that r = c mantissa - 1 is exact; then ln x = k ln 2 - ln c + ln(1 + r).
inline Pair log_for_pow(F64 x) {
  auto [k, mantissa] = centre(x, kPowLeastMantissa);
  const auto row = lookup(kPowLogTable, (to_bits(mantissa) + (1ull << 44)) >> 45);
  const F64 r = fma(mantissa, row[0], -1.0);
  const Pair linear = ordered_sum(fma(k, kLn2Short, row[1]), r);
  const F64 minus_half_r = -0.5 * r, r2 = r * r;
  const F64 hi = fma(minus_half_r, r, linear.hi);
  const F64 lo = fma(minus_half_r, r, linear.hi - hi) + (linear.lo + fma(k, kLn2Rest, row[2]));
  return ordered_sum(hi, fma(even_odd_horner(r, r2, kPowLogTail), r2 * r, lo));
}

// log2|x| for finite x other than zero, within 2^-45. It ignores the operands after x.
inline auto log2_for_pow() {
  return Stages([](F32 x, F32, auto...) { return widen(centre(abs(x))); },
                [](Widened x) { return to_atanh_argument(x); },
                [](Widened x) {
                  return fma(horner(x.value * x.value, kPowLog2Short), x.value, to_f64(x.k));
                });
}

inline Scaled exp_for_pow(Pair t) {
  return exp_scaled(Pair(clamp(t.hi, -kPowLimit, kPowLimit), clamp(t.lo, -0x1p-30, 0x1p-30)));
}

inline F64 exp2_for_pow(F64 t) {
  return exp2_estimate_in_range(clamp(t, -kPowShortLimit, kPowShortLimit));
}

template <FloatVector V>
V limited_exponent(V y) {
  return clamp(y, -kPowExponentLimit, kPowExponentLimit);
}

// x^y, or with kDerivative y x^(y - 1), from `regular`: its value at |x|, where that is finite and
// not zero. Negative and zero bases are common, so this is not a rare path.
// `last_digits` has the parity of the exponent: it is y, unless y is a rounded integer.
template <bool kDerivative, FloatVector V>
V with_pow_cases(V x, V y, V last_digits, V regular) {
  if (!any(~((x > 0.0) & (x < kInfinity)) | isnan(y))) return regular;
  const V factor = kDerivative ? y : V(1.0), exponent = kDerivative ? y - 1.0 : y;
  const auto zero = x == 0.0, infinite = isinf(x);
  const V limit = copysign(select(zero ^ (exponent > 0.0), V(kInfinity), 0.0), factor);
  V result = select(zero | infinite, limit, regular);
  // The parity cannot come from y - 1, which may have rounded.
  const auto whole = rint(y) == y, even = rint(0.5 * last_digits) == 0.5 * last_digits;
  result = flip_sign(result, select(whole & (kDerivative ? even : ~even), x, 0.0));
  result = select(isnan(x) | isnan(y) | ((x < 0.0) & ~(whole | infinite)), kNaN, result);
  return select((exponent == 0.0) | (x == 1.0) | (y == 0.0), factor, result);
}

inline auto pow_stages(F64, F64) {
  return Stages([](F64 x, F64) { return log_for_pow(abs(x)); },
                [](Pair ln, F64, F64 y) { return exp_for_pow(ln * limited_exponent(y)).rounded(); },
                [](F64 power, F64 x, F64 y) { return with_pow_cases<false>(x, y, y, power); });
}

// 2^t within 2^-40. The logarithm's error, times a t of up to 150, brings a power's to 2^-38.
inline F64 power_estimate(F64 t) {
  const F64 limited = clamp(t, -kPowShortLimit, kPowShortLimit), shifted = limited + kRoundingShift;
  const F64 r = limited - (shifted - kRoundingShift);
  return fma(estrin(r, kPowExp2Tail), r, 1.0) * power_of_two(to_bits(shifted));
}

// Whether x^y can be a tie though x is not a power of two. An odd r^(2^k) in float32 has k <= 3,
// and an odd r^n of 25 bits has n <= 15. These exponents are so few that no inexact power is near a
// tie.
template <FloatVector V>
typename V::Truth is_short_exponent(V y) {
  return (rint(y * 8.0) == y * 8.0) & (abs(y) < 16.0);
}

// x^y within 2^-94, where x > 0 and the power are in the range of float32. Ties are exact.
JAX_OPS_RARE Pair pow_precise(F64 x, F64 y) {
  auto [k, mantissa] = centre_normal(x);
  const Pair s = normalized(Pair(mantissa - 1.0) / Pair(mantissa + 1.0));
  const Pair part = s * horner(s * s, kPowLog2Precise) * y;
  const RoundedInteger n = round_product(fma(k, y, part.hi), 1.0);
  const Pair r = part + fma(k, y, -n.value);  // The second term is exact.
  const Pair power = (r * horner(r, kPowExp2Precise) + 1.0) * power_of_two(n.bits);
  const Mask64 is_exact = is_short_exponent(y) & (abs(power.lo) < power.hi * 0x1p-90);
  return {power.hi, select(is_exact, 0.0, power.lo)};
}

JAX_OPS_RARE F64 refined_pow(F32 x, F64 y, Mask64 wanted) {
  const F64 a = to_f64(abs(x));
  return sharpened(exp_for_pow(log_for_pow(a) * y).rounded(), wanted,
                   [&] { return pow_precise(a, y); });
}

// |x|^y from its estimate. `exponent()` gives all of y, which the float32 may have rounded.
template <Goal kGoal>
F32 rounded_power(F64 estimate, F32 x, F32 y, auto exponent) {
  return rounded_for<kGoal, 37>(
      estimate, [&](Mask64 wanted) { return refined_pow(x, exponent(), wanted); },
      [&] { return is_short_exponent(y); });
}

template <Goal kGoal>
auto short_pow() {
  return log2_for_pow().then(
      [](F64 log2_x, F32, F32 y) { return power_estimate(log2_x * to_f64(limited_exponent(y))); },
      [](F64 power, F32 x, F32 y) {
        const auto exponent = [&] { return to_f64(limited_exponent(y)); };
        return with_pow_cases<false>(x, y, y, rounded_power<kGoal>(power, x, y, exponent));
      });
}

inline auto pow_stages(F32, F32) { return short_pow<Goal::kFloat32>(); }
inline auto pow_for_narrow_stages(F32, F32) { return short_pow<Goal::kNarrow>(); }

// By repeated squaring, which wraps. A negative exponent gives the truncated quotient.
template <IntegerVector V>
V pow(V x, V y) {
  V result = 1;
  if constexpr (Signed<typename V::Element>) {
    result = select((y < 0) & (x != 1) & (x != -1), 0, result);
    y = select(y < 0, y & 1, y);
  }
  for (; any(y != 0); y = y >> 1, x = x * x) result = select((y & 1) != 0, result * x, result);
  return result;
}

// y |x|^lowered. Each factor takes half of the scaling, so that only their product rounds.
inline F64 regular_pow_slope(F64 x, F64 y, Pair lowered) {
  auto [mantissa, exponent] = exp_for_pow(log_for_pow(abs(x)) * lowered);
  const U64 half = exponent >> 1;
  const F64 factor = select(abs(x) == 1.0, y, limited_exponent(y)) * power_of_two(half);
  return factor * (mantissa.rounded() * power_of_two(exponent - half));
}

// y x^(y - 1).
inline F64 pow_derivative_x(F64 x, F64 y) {
  return with_pow_cases<true>(x, y, y,
                              regular_pow_slope(x, y, exact_sum(limited_exponent(y), -1.0)));
}

inline auto pow_derivative_x_stages(F32, F32) {
  return log2_for_pow().then(
      [](F64 log2_x, F32, F32 y) {
        return exp2_for_pow(log2_x * (to_f64(limited_exponent(y)) - 1.0));
      },
      [](F64 power, F32 x, F32 y) {
        const F64 factor = to_f64(select(abs(x) == 1.0, y, limited_exponent(y)));
        return with_pow_cases<true>(x, y, y, round_to<F32>(factor * power));
      });
}

// x^y ln x from `regular`, its value for positive finite x. It is 0 at x = 0, as in JAX.
template <FloatVector V>
V with_pow_derivative_y_cases(V x, V y, V regular) {
  const V at_infinity = select(y < 0.0, 0.0, x + abs(y));
  return select(x == 0.0, 0.0, select(x == kInfinity, at_infinity, select(x > 0.0, regular, kNaN)));
}

inline F64 pow_derivative_y(F64 x, F64 y) {
  const Pair ln = log_for_pow(x);
  auto [mantissa, exponent] = exp_for_pow(ln * limited_exponent(y));
  return with_pow_derivative_y_cases(x, y,
                                     scale(fma(mantissa.hi, ln.hi, mantissa.lo * ln.hi), exponent));
}

inline auto pow_derivative_y_stages(F32, F32) {
  return log2_for_pow().then(
      [](F64 log2_x, F32, F32 y) {
        return exp2_for_pow(log2_x * to_f64(limited_exponent(y))) * (log2_x * kLn2.hi);
      },
      [](F64 slope, F32 x, F32 y) {
        return with_pow_derivative_y_cases(x, y, round_to<F32>(slope));
      });
}

JAX_OPS_OP(146, pow, 2, kCostly);
JAX_OPS_OP(147, pow_derivative_x, 2, kCostly);
JAX_OPS_OP(148, pow_derivative_y, 2, kCostly);
JAX_OPS_OP(332, pow_for_narrow, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
