// atanh x = ln((1 + x) / (1 - x)) / 2.
#pragma once

#include "math/common/inverse_hyperbolic_core.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

template <FloatVector V>
V with_atanh_edges(V x, V y, double linear_limit) {
  const V size = abs(x);
  const V edge = x * select(size < 1.0, V(1.0), select(size == 1.0, V(kInfinity), kNaN));
  return select((size > linear_limit) & (size < 1.0), y, edge);
}

inline Pair atanh_ratio(F64 x) { return ordered_sum(1.0, x) / ordered_sum(1.0, -x); }

inline auto atanh_stages(F64) {
  return Stages([](F64 x) { return atanh_ratio(abs(x)); },
                [](Pair ratio, F64 x) {
                  return with_atanh_edges(x, flip_sign(0.5 * log_of_scaled(ratio, 0), x),
                                          kLinearLimit);
                });
}
inline F64 atanh(F64 x) { return atanh_stages(x)(x); }

// The logarithm needs only the exponent of the ratio, which a difference of bits gives. That leaves
// its own division as the only one.
inline auto atanh_estimate() {
  return widened().then(
      [](F64 x) {
        const F64 top = 1.0 + x, bottom = 1.0 - x;
        const U64 ratio = to_bits(top) - to_bits(bottom * kLeastLogMantissa) + to_bits(F64(1.0));
        const LogSplit split = log_split(from_bits(ratio), 1.0);
        const F64 scaled = split.scaled_alike(top);
        return ShortLog{split.k, (scaled - bottom) / (scaled + bottom)};
      },
      [](ShortLog ratio) { return 0.5 * ratio.estimate(); });
}

inline Pair atanh_precise(F64 x) { return log_precise(normalized(atanh_ratio(x))) * 0.5; }

template <ShortFloat V>
auto atanh_stages(V) {
  return correctly_rounded<V, 36, atanh, atanh_precise>(
      atanh_estimate(), [](auto y, auto x) { return with_atanh_edges(x, y, kLinearShortLimit); });
}

template <FloatVector V>
V atanh_derivative(V x) {
  return select(abs(x) <= 1, 1 / fma(-x, x, V(1)), kNaN);
}

inline F64 atanh_of_subnormal(F64 x) { return x; }

JAX_OPS_OP(205, atanh, 1, kCostly);
JAX_OPS_OP(215, atanh_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
