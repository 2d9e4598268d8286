// Correct rounding in three stages, each run only where the last leaves doubt (Ziv's strategy).
#pragma once

#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
struct Rounding {
  V value;
  typename decltype(to_bits(V()))::Truth doubtful;
};

// Rounds both ends of the interval within a relative 2^-kGoodBits of y.
template <class V, int kGoodBits>
Rounding<V> try_rounding(F64 y) {
  constexpr double kError = 1.0 / double(1ull << kGoodBits);
  const V low = round_to<V>(y * (1 - kError));
  return {low, to_bits(low) != to_bits(round_to<V>(y * (1 + kError)))};
}

template <F64 (*kFloat64)(F64)>
JAX_OPS_RARE F64 second_stage(F64 x) {
  return kFloat64(x);
}

template <Pair (*kPrecise)(F64)>
JAX_OPS_RARE F64 third_stage(F64 x) {
  return to_odd(kPrecise(x));
}

template <F64 (*kFloat64)(F64), Pair (*kPrecise)(F64), class V>
JAX_OPS_RARE V settle_doubt(V x) {
  auto [value, doubtful] = try_rounding<V, 49>(second_stage<kFloat64>(to_f64(x)));
  if (!any(doubtful)) return value;
  return select(doubtful, round_to<V>(third_stage<kPrecise>(to_f64(x))), value);
}

// f(x), correctly rounded, from three versions of f:
// - kEstimate is within a relative 2^-kGoodBits on every float32, special values included, or else
//   rounds to the same zero or infinity. It leaves about 2^(25 - kGoodBits) of the lanes in doubt.
// - kFloat64 is the op's own float64 kernel, within 2 ULP.
// - kPrecise settles the few hundred float32 inputs that remain. It sees every lane, but only its
//   results in doubtful lanes count.
template <F64 (*kEstimate)(F64), int kGoodBits, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64),
          ShortFloat V>
V correctly_rounded(V x) {
  auto [value, doubtful] = try_rounding<V, kGoodBits>(kEstimate(to_f64(x)));
  if (any(doubtful)) [[unlikely]] {
    return select(doubtful, settle_doubt<kFloat64, kPrecise>(x), value);
  }
  return value;
}

}  // namespace jax_ops::JAX_OPS_ISA
