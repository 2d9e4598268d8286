// ln x = k ln 2 + ln(1 + f), with sqrt(1/2) <= 1 + f < sqrt(2), at three precisions.
// ln(1 + f) = 2 atanh(f / (2 + f)), whose series is odd and short.
// Errors are relative, near the zero of each function too. A Pair argument must be normalised.
#pragma once

#include "math/common/polynomial.h"
#include "math/common/scaling.h"
#include "math/constants/exp.h"
#include "math/constants/log.h"

namespace jax_ops::JAX_OPS_ISA {

// x = 2^k mantissa.
struct LogSplit {
  F64 k;
  F64 mantissa;
  F64 twice_inverse_power;  // 2^(1 - k), since 2^-k may be out of range; zero for k = 1024.

  F64 scaled_alike(F64 y) const { return y * twice_inverse_power * 0.5; }
};

// For positive normal x. The mantissa is at least `least`, which is in (1/2, 1], and under twice
// that.
inline LogSplit log_split(F64 x, double least = kLeastLogMantissa) {
  const U64 one = to_bits(F64(1.0));
  const U64 biased_k = (to_bits(x) + (one - to_bits(F64(least)))) >> 52;
  const U64 power = biased_k << 52;
  return {from_bits(biased_k | to_bits(F64(0x1p52))) - (0x1p52 + 1023),
          from_bits(to_bits(x) + one - power), from_bits(to_bits(F64(kInfinity)) - power)};
}

// ln x = k ln 2 + 2 atanh(s).
struct ShortLog {
  F64 k, s;

  // For positive normal x.
  static ShortLog of(F64 x) {
    const LogSplit split = log_split(x);
    return {split.k, (split.mantissa - 1.0) / (split.mantissa + 1.0)};
  }

  // Within 2^-36.
  F64 estimate() const { return fma(estrin(s * s, kLogEstimate), s, k * kLn2.hi); }
};

inline F64 log_estimate_in_range(F64 x) { return ShortLog::of(x).estimate(); }

// 2^k (1 + f).
struct LogArgument {
  F64 k;
  Pair f;
};

inline LogArgument log_argument(Pair x) {
  const LogSplit split = log_split(x.hi);
  return {split.k, ordered_sum(split.mantissa - 1.0, split.scaled_alike(x.lo))};
}

inline LogArgument log1p_argument(Pair x) {
  const LogArgument sum = log_argument(x + 1.0);
  return {sum.k, select(sum.k == 0.0, x, sum.f)};
}

// k ln 2 + ln(1 + f) = k ln 2 + 2 atanh(t / 2), once the slow division is done.
struct LogQuotient {
  F64 k, f, t;

  static LogQuotient of(F64 k, F64 f) { return {k, f, f / fma(f, 0.5, 1.0)}; }

  // With f + f_lo for f, where f_lo is an F64 or absent. The result is not normalised: its lo may
  // reach a hundredth of its hi.
  Pair logarithm(auto... f_lo) const {
    const F64 t2 = t * t;
    // What t misses adds (remainder + f_lo (1 - t/2)) / (1 + t/2) to the logarithm.
    const F64 falling = fma(t, -0.5, 1.0);
    F64 remainder = fma(-t, 0.5 * f, f - t);
    ((remainder = fma(f_lo, falling, remainder)), ...);
    const F64 hi = fma(k, kLn2Short, t);
    const F64 lo = fma(k, kLn2Rest, fma(k, kLn2Short, -hi) + t);
    const F64 small = fma(remainder, fma(0.25 * t2, falling, falling), lo);
    return {hi, fma(even_odd_horner(t2, t2 * t2, kLogTail), t2 * t, small)};
  }
};

inline Pair log_reduced(F64 k, F64 f, auto... f_lo) {
  return LogQuotient::of(k, f).logarithm(f_lo...);
}

// ln x for positive normal x.hi: normalised, within about 2^-58.
inline Pair log_pair(Pair x) {
  auto [k, f] = log_argument(x);
  return normalized(log_reduced(k, f.hi, f.lo));
}

JAX_OPS_RARE Pair log_reduced_precise(LogArgument x) {
  const Pair t = x.f / (x.f * 0.5 + 1.0);
  const Pair t2 = t * t;
  return Pair(kLn2) * x.k + (t + t * t2 * horner(t2, kLogTailPrecise));
}

// ln x, and ln(1 + x) for x > -1, within 2^-80 for x <= 2^1023.
inline Pair log_precise(Pair x) { return log_reduced_precise(log_argument(x)); }
inline Pair log1p_precise(Pair x) { return log_reduced_precise(log1p_argument(x)); }

}  // namespace jax_ops::JAX_OPS_ISA
