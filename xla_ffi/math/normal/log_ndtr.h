// ln ndtr(x). With a = |x| and s = erfcx(a / sqrt(2)), the tail is e^(-a^2 / 2) s / 2. So this is
// ln(s / 2) - a^2 / 2 for a negative x, and otherwise ln(1 - tail). Neither cancels.
#pragma once

#include "math/common/log_core.h"
#include "math/normal/erfcx.h"
#include "math/normal/ndtr.h"

namespace jax_ops::JAX_OPS_ISA {

// s, for finite a >= 0.
inline Pair scaled_normal_tail(F64 a) {
  const Pair z = Pair(kGeluScale) * a;
  return erfcx_of_positive(z.hi, z.lo);
}

inline auto log_ndtr_stages(F64) {
  struct Split {
    LogQuotient quotient;
    F64 f_lo;
  };
  return Stages(
      // Far out, the logarithm of s is lost beside the square.
      [](F64 x) { return scaled_normal_tail(abs(clamp(x, -0x1p100, kNdtrLimit))); },
      [](Pair s, F64 x) {
        const F64 tail = gelu_tail(clamp(x, 0.0, kNdtrLimit), s);
        auto [k, f] = log_argument(select(x < 0.0, s * 0.5, ordered_sum(1.0, -tail)));
        return Split{LogQuotient::of(k, f.hi), f.lo};
      },
      [](Split split, F64 x) {
        const F64 negative = min(0.0, x), ln = split.quotient.logarithm(split.f_lo).rounded();
        return copysign(fma(negative, -0.5 * negative, ln), -1.0);
      });
}
inline F64 log_ndtr(F64 x) { return log_ndtr_stages(x)(x); }

// s for a negative x, and otherwise twice the tail.
inline Ratio normal_tail_ratio(F64 x) {
  const F64 z = x * kGeluScale.hi;
  return gaussian_times(max(0.0, z), erfcx_wide_ratio(abs(z)));
}

inline auto log_ndtr_estimate() {
  return Stages([](F32 x) { return to_f64(min(kGeluShortLimit, x)); },
                [](F64 x) { return normal_tail_ratio(x); }, Quotient(),
                [](F64 twice, F32 x) {
                  const Mask64 is_negative = to_f64(x) < 0.0;
                  const F64 half = 0.5 * twice;
                  const LogSplit split = log_split(select(is_negative, half, 1.0 - half));
                  const F64 f = select(is_negative | (split.k != 0.0), split.mantissa - 1.0, -half);
                  return ShortLog{split.k, f / (f + 2.0)};
                },
                [](ShortLog ln, F32 x) {
                  const F64 negative = to_f64(min(0.0, x));
                  return fma(negative, -0.5 * negative, ln.estimate());
                });
}

inline Pair log_ndtr_precise(F64 x) {
  const Pair half = erfcx_of_positive_precise(Pair(kGeluScale) * abs(x)) * 0.5;
  const Pair exponent(-0.5 * x * x);  // Exact.
  const LogArgument argument = log_argument(normalized(half));
  const LogArgument complement = log1p_argument(-normalized(exp_precise(exponent) * half));
  const Pair ln = log_reduced_precise(
      {select(x < 0.0, argument.k, complement.k), select(x < 0.0, argument.f, complement.f)});
  return select(x < 0.0, ln + exponent, ln);
}

template <ShortFloat V>
auto log_ndtr_stages(V) {
  return correctly_rounded<V, 37, log_ndtr, log_ndtr_precise, Underflow::kYes>(log_ndtr_estimate());
}

// The density over ndtr(x). For a negative x that is sqrt(2 / pi) / s.
inline F64 log_ndtr_derivative(F64 x) {
  const F64 s = scaled_normal_tail(abs(min(kNdtrLimit, x))).hi * (1 / kGeluSlopeScale.hi);
  const F64 density = ndtr_derivative(max(0.0, x));
  const F64 slope = select(x < 0.0, 1.0, density) / select(x < 0.0, s, fma(-density, s, 1.0));
  return select(x < -0x1p30, -x, slope);
}

inline auto log_ndtr_derivative_stages(F32) {
  return Stages([](F32 x) { return to_f64(min(kGeluShortLimit, x)) * kGeluScale.hi; },
                [](F64 z) {
                  auto [p, q] = erfcx_wide_ratio(abs(z));
                  auto [above, below] = gaussian_ratio(max(0.0, z));
                  return Ratio{above * kGeluSlopeScale.hi * q,
                               select(z < 0.0, below * p, fma(below + below, q, -above * p))};
                },
                Quotient(), Narrowing());
}

inline F64 log_ndtr_of_subnormal(F64) { return -kLn2.hi; }

JAX_OPS_OP(314, log_ndtr, 1, kCostly);
JAX_OPS_OP(315, log_ndtr_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
