// tanh x = (e^2x - 1) / (e^2x + 1).
#pragma once

#include "math/common/exp_core.h"
#include "math/common/logistic_slope.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/hyperbolic.h"

namespace jax_ops::JAX_OPS_ISA {

// Past this, tanh x rounds to 1.
inline constexpr double kTanhLimit = 19.125;
// k stops at 52 here, so that 2^k + 1 is exact. From there to kTanhLimit, r leaves the polynomial's
// range, but only the first few bits of tanh r still count.
inline constexpr double kTanhLastReduced = 18;

// With x = k ln(2) / 2 + r and t = tanh r, this is (A + B t) / (B + A t) for A, B = 2^k -+ 1. The
// polynomial of t is odd, and so half as long as an exponential's. It is monotonic: the error of t
// is far below its step from one x to the next, and the quotient is in twice the precision.
inline auto tanh_stages(F64) {
  struct Reduced {
    Pair t;
    F64 power;
  };
  return Stages(
      [](F64 x) {
        const F64 size = min(kTanhLimit, abs(x));
        const RoundedInteger k =
            round_product(min(size - kTanhLag, kTanhLastReduced), 2 * kLog2E.hi);
        const F64 r = fma(k.value, -kLn2.hi / 2, size), z = r * r;  // r is exact.
        const F64 tail = fma(r * z, even_odd_horner(z, z * z, kTanhTail), k.value * (-kLn2.lo / 2));
        return Reduced{ordered_sum(r, tail), power_of_two(k.bits)};
      },
      [](Reduced reduced, F64 x) {
        const auto plus_t_times = [t = reduced.t](F64 term, F64 factor) {
          const F64 hi = fma(factor, t.hi, term);
          return Pair(hi, fma(factor, t.lo, fma(factor, t.hi, term - hi)));
        };
        const F64 a = reduced.power - 1.0, b = reduced.power + 1.0;
        return flip_sign((plus_t_times(a, b) / plus_t_times(b, a)).rounded(), x);
      });
}
inline F64 tanh(F64 x) { return tanh_stages(x)(x); }

// One ratio of polynomials covers all of float32, in fewer steps than an exponential takes.
inline auto tanh_estimate() {
  return Stages([](F32 x) { return to_f64(clamp(x, -kTanhShortLimit, kTanhShortLimit)); },
                [](F64 x) {
                  return Ratio{x * horner(x * x, kTanhEstimateNumerator),
                               horner(x * x, kTanhEstimateDenominator)};
                },
                Quotient());
}

inline Pair tanh_precise(F64 x) {
  const Pair growth = expm1_precise(Pair(x + x));
  return growth / (growth + 2.0);
}

template <ShortFloat V>
auto tanh_stages(V) {
  return correctly_rounded<V, 39, tanh, tanh_precise>(tanh_estimate());
}

template <FloatVector V>
V tanh_derivative(V x) {
  return logistic_slope<4>(-2.0 * abs(x));
}

inline F64 tanh_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(202, tanh, 1, kCostly);
JAX_OPS_OP(212, tanh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
