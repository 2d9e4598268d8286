// The exponential, the logarithm and the sine, in pairs of float32.
#pragma once

#include "lanes/float_rows.h"
#include "math/common/exp_float32.h"
#include "math/constants/estimates.h"
#include "math/constants/pi.h"
#include "math/estimates/pair32.h"

namespace jax_ops::JAX_OPS_ISA {

// The integer that is nearest to x * scale.
struct Steps {
  U32 bits;  // Only the low ones count.
  F32 value;

  Steps(F32 x, double scale)
      : bits(to_bits(fma(x, scale, kFloat32RoundingShift))),
        value(from_bits(bits) - kFloat32RoundingShift) {}
};

// A result that was clamped at -kExpPairLimit is small enough to be in doubt.
inline constexpr double kExpPairLimit = 80;

// e^x within 2^-37, for |x| <= kExpPairLimit. With x = k ln(2) / 64 + r, it is 2^(k / 64) e^r.
inline Pair32 exp_pair32(Pair32 x) {
  const Steps k(x.hi, 64 / kLn2.hi);
  Pair32 r = Pair32::sum(fma(k.value, -kExpStep[0], x.hi), k.value * -kExpStep[1]);
  r.lo = r.lo + fma(k.value, -kExpStep[2], x.lo);
  const F32 whole = r.hi + r.lo;
  const F32 tail = fma(whole * whole, fma(whole, fma(whole, 1.0 / 24, 1.0 / 6), 0.5), r.lo);
  const FloatRow row = lookup(kExpPowers, k.bits);
  const F32 power = row.column[0], power_lo = row.column[1];
  const F32 hi = fma(power, r.hi, power);
  const F32 lo = fma(power, r.hi, power - hi) + fma(power, tail, fma(power_lo, whole, power_lo));
  const F32 scale = from_bits(((k.bits >> 6) + 127) << 23);
  return Pair32::ordered_sum(hi * scale, lo * scale);
}

// ln(1 + f) within 2^-36, for -1/4 <= f <= 1. It is ln(1 + r) - ln(c), where r = (1 + f) c - 1 and
// a table has a c that makes r small.
inline Pair32 log1p_pair32(Pair32 f) {
  const FloatRow row = lookup(kLogNodes, Steps(f.hi, 64).bits);
  const F32 c = row.column[0];
  const Pair32 scaled = f * c, r = Pair32::sum(scaled.hi + (c - 1.0), scaled.lo);
  const Pair32 square = Pair32::product(r.hi, r.hi);
  const F32 cubic = fma(r.hi, fma(r.hi, fma(r.hi, -1.0 / 6, 0.2), -0.25), 1.0 / 3);
  const F32 small = fma(square.hi * r.hi, cubic, fma(-0.5, square.lo, fma(-r.hi, r.lo, r.lo)));
  const Pair32 large = Pair32::ordered_sum(r.hi, -0.5 * square.hi);
  return Pair32(row.column[1], row.column[2]) + Pair32(large.hi, large.lo + small);
}

// sin(x + quarter_turns pi / 2). With x = k pi / 64 + r, a table has the sine and cosine of the
// first term. Its zeros are exact, so a small result is as accurate as r.
inline Rounding<F32> sine_in_float32(F32 x, int quarter_turns) {
  const Steps k(x, 64 / kPi.hi);
  const Pair32 rest = Pair32::product(k.value, -kSineStep[1]) + fma(k.value, -kSineStep[0], x);
  const Pair32 r = Pair32::sum(rest.hi, fma(k.value, -kSineStep[2], rest.lo));
  const Pair32 z = r * r;
  const Pair32 sine = {r.hi, fma(r.hi * z.hi, fma(z.hi, 1.0 / 120, -1.0 / 6), r.lo)};
  const Pair32 cosine_less_one = {-0.5 * z.hi, fma(z.hi * z.hi, 1.0 / 24, -0.5 * z.lo)};
  auto [s, s_lo, c, c_lo] = lookup(kSineNodes, k.bits + 32 * quarter_turns).column;
  const Pair32 y = Pair32(c, c_lo) * sine + Pair32(s, s_lo) * cosine_less_one + Pair32(s, s_lo);
  auto [value, doubtful] = round_within(y, fma(abs(y.hi), 0x1p-34, abs(k.value) * 0x1p-70), x);
  return {value, doubtful | (abs(x) > 0x1p13)};
}

// 1 / (1 + e^-x) within 2^-37. From 30 on, 1 will do.
inline Pair32 sigmoid_pair32(Pair32 x) {
  const F32 hi = clamp(x.hi, -kExpPairLimit, 30.0);
  const Pair32 decay = exp_pair32(-Pair32(hi, select(hi == x.hi, x.lo, 0.0)));
  return Pair32(F32(1.0)) / (decay + F32(1.0));
}

}  // namespace jax_ops::JAX_OPS_ISA
