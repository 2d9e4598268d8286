// ln(e^x + e^y) = max(x, y) + ln(1 + e^-|x - y|).
#pragma once

#include "math/common/exp_ratio.h"
#include "math/constants/logaddexp.h"
#include "math/exponential/exp.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
V max_or_nan(V x, V y) {
  return select(isnan(x), x, max(x, y));
}

// e^-|x - y|, from the exact difference. Where that is NaN, as for equal infinities, it gives 0.
inline Scaled exp_of_gap(F64 x, F64 y) {
  const Pair gap = exact_sum(min(x, y), -max(x, y));
  return exp_scaled(select(gap.hi > -kExpLimit, gap, Pair(F64(-kExpLimit))));
}

// ln(1 + f) = 2 atanh(t / 2), as in `log_reduced`, but a longer series spares the reduction.
inline auto logaddexp_stages(F64, F64) {
  return Stages(
      [](F64 x, F64 y) {
        auto [mantissa, exponent] = exp_of_gap(x, y);
        const Pair sum = normalized(mantissa);
        const SmallPower power(exponent);
        return Pair(power.times(sum.hi), power.times(sum.lo));
      },
      [](Pair f, F64 x, F64 y) {
        const F64 half_f = 0.5 * f.hi, t = f.hi / (1.0 + half_f);
        const F64 t2 = t * t, falling = fma(t, -0.5, 1.0);
        const F64 remainder = fma(f.lo, falling, fma(-t, half_f, f.hi - t));
        const F64 small = remainder * fma(0.25 * t2, falling, falling);
        const Pair excess =
            ordered_sum(t, fma(even_odd_horner(t2, t2 * t2, kLogAddExpTail), t2 * t, small));
        return max_or_nan(x, y) + excess.hi + excess.lo;
      });
}

inline auto logaddexp_stages(F32, F32) {
  return Stages([](F32 x, F32 y) { return min(abs(to_f64(x) - to_f64(y)), kExpShortLimit); },
                [](F64 gap) {
                  const Ratio e = exp2_ratio(gap, -kLog2E.hi);
                  return Ratio{e.numerator, fma(2.0, e.denominator, e.numerator)};
                },
                Quotient(),
                [](F64 s, F32 x, F32 y) {
                  return fma(horner(s * s, kLogAddExpEstimate), s, to_f64(max_or_nan(x, y)));
                },
                Narrowing());
}

// 1 / (1 + e^(y - x)). Equal infinities share the derivative, as other equal operands do.
template <FloatVector V>
V share_of_x(V ratio, V x, V y) {
  const V share = select(x < y, ratio, select(x > y, V(1.0), kNaN)) / (1.0 + ratio);
  return select(x == y, 0.5, share);
}

inline auto logaddexp_derivative_x_stages(F64, F64) {
  return Stages(
      [](F64 x, F64 y) {
        auto [mantissa, exponent] = exp_of_gap(x, y);
        return SmallPower(exponent).times(mantissa.rounded());
      },
      [](F64 ratio, F64 x, F64 y) { return share_of_x(ratio, x, y); });
}
inline F32 logaddexp_derivative_x(F32 x, F32 y) {
  const F32 high = max(x, y), low = min(x, y), gap = low - high;
  const F32 low_part = gap + high, gap_lo = (low - low_part) - (high + (gap - low_part));
  const Mask32 near = gap > -kPlainExpLimit;
  const F32 lifted =
      PlainExp::of(select(near, gap, -kPlainExpLimit), select(near, gap_lo, 0)).lifted();
  return share_of_x(lifted * 0x1p-64, x, y);
}

JAX_OPS_OP(114, logaddexp, 2, kCostly);
JAX_OPS_OP(115, logaddexp_derivative_x, 2, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
