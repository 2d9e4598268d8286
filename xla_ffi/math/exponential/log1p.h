// ln(1 + x).
#pragma once

#include "math/exponential/log.h"

namespace jax_ops::JAX_OPS_ISA {

// From 2^53 up the rounding error of 1 + x comes out inexact, but is too small to show.
inline auto log1p_stages(F64) {
  struct Split {
    LogQuotient quotient;
    F64 f_lo;
  };
  return Stages(
      [](F64 x) {
        const F64 sum = 1.0 + x;
        auto [k, f] = log_argument({sum, x - (sum - 1.0)});
        return Split{LogQuotient::of(k, f.hi), f.lo};
      },
      [](Split split, F64 x) {
        const F64 result = copysign(split.quotient.logarithm(split.f_lo).rounded(), x);
        const Mask64 special = outside_positive(1.0 + x, FormatOf<F64>::kLeastNormal, kInfinity);
        if (any(special)) [[unlikely]] {
          return select(special, log_of_special(1.0 + x), result);
        }
        return result;
      });
}
inline F64 log1p(F64 x) { return log1p_stages(x)(x); }

// ln(1 + x) = k ln 2 + 2 atanh((1 + x - 2^k) / (1 + x + 2^k)), where only k comes from the rounded
// 1 + x. The signs are arranged so that -0 stays -0.
inline auto log1p_estimate() {
  struct Split {
    F64 x, power;
    I32 k;
  };
  return Stages(
      [](F32 x) {
        const I32 k =
            (reinterpret<int32_t>(1.0 + x) - reinterpret<int32_t>(F32(kLeastLogMantissa))) >> 23;
        return Split{to_f64(x), to_f64(reinterpret<float>((k + 127) << 23)), k};
      },
      [](Split x) {
        return Widened{convert<float>(-x.k), (x.x - (x.power - 1.0)) / (x.x + (x.power + 1.0))};
      },
      [](Widened x) {
        return fma(horner(x.value * x.value, kLogEstimate), x.value, to_f64(x.k) * -kLn2.hi);
      });
}

inline Pair log1p_precise(F64 x) { return log1p_precise(Pair(x)); }

template <ShortFloat V>
auto log1p_stages(V) {
  return correctly_rounded<V, 37, log1p, log1p_precise>(log1p_estimate(), AsEstimated(), [](F32 x) {
    return outside_positive(1.0 + x, FormatOf<F32>::kLeastNormal, 0x1p127);
  });
}

template <FloatVector V>
V log1p_derivative(V x) {
  return log_slope(1.0 + x, 1.0);
}

inline F64 log1p_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(112, log1p, 1, kCostly);
JAX_OPS_OP(113, log1p_derivative, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
