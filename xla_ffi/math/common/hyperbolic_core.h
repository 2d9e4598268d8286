// With x = k ln 2 + r and m = 2^-2k, and with the upper signs for cosh and the lower for sinh,
//   e^x +- e^-x = 2^k ((1 +- m) cosh r + (1 -+ m) sinh r),
// which needs no division, and does not cancel near zero.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/stages.h"
#include "math/constants/hyperbolic.h"

namespace jax_ops::JAX_OPS_ISA {

// Past these, sinh and cosh round to infinity.
inline constexpr double kHyperbolicShortLimit = 90;
inline constexpr double kHyperbolicLimit = 710.5;

// e^x + sign e^-x for 0 <= x <= 1500. The mantissa's lo may be a tenth of its hi.
inline Scaled exp_sum_scaled(F64 x, double sign) {
  const RoundedInteger k = round_product(x, kLog2E.hi);
  const F64 r_hi = fma(k.value, -kLn2.hi, x);  // Exact.
  const F64 r = fma(k.value, -kLn2.lo, r_hi), z = r * r;
  const F64 m = power_of_two(to_bits(fma(min(k.value, 64.0), -2.0, kRoundingShift)));
  const F64 even = fma(m, sign, 1.0), odd = fma(m, -sign, 1.0);
  const F64 lost = fma(m, sign, 1.0 - even);  // Where m is too small for those two sums.
  const F64 hi = fma(odd, r_hi, even);
  const F64 lo = fma(odd, r_hi, even - hi) + fma(-lost, r, lost);
  const F64 sinh_tail = fma(r * z, horner(z, kSinhTail), k.value * -kLn2.lo);
  return {{hi, fma(even * z, horner(z, kCoshTail), fma(odd, sinh_tail, lo))}, k.bits};
}

// (e^x + sign e^-x) / 2 for x >= 0, under 1 ULP.
inline F64 half_exp_sum(F64 x, double sign) {
  auto [mantissa, k] = exp_sum_scaled(min(kHyperbolicLimit, x), sign);
  const F64 sum = mantissa.rounded();
  return (sum + sum) * power_of_two(k - 2);  // 2^(k - 1) itself may overflow.
}

// The same within 2^-36: even cosh r + odd sinh r.
struct ShortExpSum {
  F64 r, even, odd;

  // For 0 <= x <= 700.
  static ShortExpSum of(F64 x, double sign) {
    const RoundedInteger k = round_product(x, kLog2E.hi);
    const U64 half = to_bits(F64(0.5)), exponent = k.bits << 52;
    const F64 rising = from_bits(half + exponent), falling = from_bits(half - exponent);
    const F64 sum = rising + falling, difference = rising - falling;
    return {fma(k.value, -kLn2.hi, x), sign > 0 ? sum : difference, sign > 0 ? difference : sum};
  }

  F64 estimate() const {
    const F64 z = r * r;
    return fma(even, horner(z, kCoshEstimate), odd * r * horner(z, kSinhEstimate));
  }
};

// Of |x|.
template <int kSign>
auto half_exp_sum_estimate() {
  return Stages([](F32 x) { return to_f64(min(kHyperbolicShortLimit, abs(x))); },
                [](F64 x) { return ShortExpSum::of(x, kSign); },
                [](ShortExpSum x) { return x.estimate(); });
}

}  // namespace jax_ops::JAX_OPS_ISA
