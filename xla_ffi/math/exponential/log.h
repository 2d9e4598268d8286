// ln x, and what logarithms to other bases share with it.
#pragma once

#include "math/common/mantissa.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// The logarithm of a zero, negative, infinite or NaN x.
template <FloatVector V>
V log_of_special(V x) {
  return select(x == 0.0, -kInfinity, select(x < 0.0, kNaN, x));
}

// ln x for any x, not normalised. Where it is not finite, its lo is zero.
JAX_OPS_RARE Pair log_of_any(F64 x) {
  auto [k, mantissa] = centre(x);
  return select((x > 0.0) & (x < kInfinity), log_reduced(k, mantissa - 1.0),
                Pair(log_of_special(x)));
}

// The stages of factor ln x, for any x. Both parts of the factor are positive, so that infinities
// pass.
template <const PairConstant& kFactor>
auto log_times() {
  return Stages(
      [](F64 x) {
        auto [k, mantissa] = centre_normal(x);
        return LogQuotient::of(k, mantissa - 1.0);
      },
      [](LogQuotient quotient, F64 x) {
        Pair ln = quotient.logarithm();
        const Mask64 unusual = outside_positive(x, FormatOf<F64>::kLeastNormal, kInfinity);
        if (any(unusual)) [[unlikely]]
          ln = select(unusual, log_of_any(x), ln);
        if constexpr (kFactor.hi == 1) return ln.rounded();
        return fma(ln.hi, kFactor.hi, fma(ln.lo, kFactor.hi, ln.hi * kFactor.lo));
      });
}

inline auto log_stages(F64) { return log_times<kOne>(); }
inline F64 log(F64 x) { return log_stages(x)(x); }

// factor ln x, within 2^-37. A k that is not finite carries the special cases.
template <const PairConstant& kFactor>
auto log_estimate() {
  return Stages(
      [](F32 x) {
        Centred<F32> centred = centre_normal(x);
        if (any(outside_positive(x, FormatOf<F32>::kLeastNormal, kInfinity))) [[unlikely]] {
          centred = centre(x);
          centred.k = select((x > 0.0) & (x < kInfinity), centred.k, log_of_special(x));
        }
        return widen(centred);
      },
      [](Widened x) { return to_atanh_argument(x); },
      [](Widened x) {
        const F64 s = x.value;
        return fma(horner(s * s, kLogEstimate), s * kFactor.hi,
                   to_f64(x.k) * (kLn2.hi * kFactor.hi));
      });
}

inline Pair log_precise(F64 x) { return log_precise(Pair(x)); }

template <ShortFloat V>
auto log_stages(V) {
  return correctly_rounded<V, 37, log, log_precise>(log_estimate<kOne>());
}

// factor / x, on the domain of the logarithm.
template <FloatVector V>
V log_slope(V x, double factor) {
  return select(x < 0.0, kNaN, factor / abs(x));
}

template <FloatVector V>
V log_derivative(V x) {
  return log_slope(x, 1.0);
}

JAX_OPS_OP(106, log, 1, kCostly);
JAX_OPS_OP(107, log_derivative, 1, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
