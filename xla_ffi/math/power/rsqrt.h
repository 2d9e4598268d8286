// 1 / sqrt(x): the rounded float32 quotient y, and a correction by its residual 1 - x y^2.
#pragma once

#include "math/common/mantissa.h"
#include "math/common/op.h"
#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// x / 4^k, in [1/2, 2).
inline F64 without_fours(F64 x) {
  return from_bits((to_bits(x) & (~0ull >> 11)) | to_bits(F64(0.5)));
}

// For positive normal x. A float32 root and quotient take a third of float64's time. y^2 is exact
// and the residual e is under 2^-21, so y (1 + e/2 + 3 e^2 / 8) is within 2^-64.
inline auto rsqrt_of_normal() {
  return Stages([](F64 x) { return sqrt(round_to<F32>(without_fours(x))); },
                [](F32 root) { return 1 / root; },
                [](F32 quotient, F64 x) {
                  const F64 y = to_f64(quotient), e = fma(-without_fours(x), y * y, 1.0);
                  const U64 minus_k = (511 - (to_bits(x) >> 53)) << 52;
                  return from_bits(to_bits(fma(y * e, fma(e, 0.375, 0.5), y)) + minus_k);
                });
}

JAX_OPS_RARE F64 rsqrt_of_unusual(F64 x) {
  const F64 special = select(x == 0.0, copysign(kInfinity, x), select(x > 0.0, 0.0, F64(kNaN)));
  const Mask64 subnormal = (x > 0.0) & (x < 1.0);
  if (!any(subnormal)) return special;
  return select(subnormal, rsqrt_of_normal()(x * 0x1p64) * 0x1p32, special);
}

inline auto rsqrt_stages(F64) {
  return rsqrt_of_normal().then([](F64 y, F64 x) {
    const Mask64 unusual = outside_positive(x, FormatOf<F64>::kLeastNormal, kInfinity);
    if (any(unusual)) [[unlikely]]
      return select(unusual, rsqrt_of_unusual(x), y);
    return y;
  });
}
inline F64 rsqrt(F64 x) { return rsqrt_stages(x)(x); }

inline Pair rsqrt_precise(F64 x) { return Pair(F64(1.0)) / sqrt(Pair(x)); }

// The residual is under 2^-22, so its rounding errors and the term left out are under 2^-43.
inline F32 rsqrt(F32 x) {
  const F32 y = 1.0 / sqrt(x), root = x * y;  // Forming x y first keeps all in range.
  // NaN where y is zero or infinite.
  const F32 residual = fma(fma(-x, y, root), y, fma(-root, y, 1.0));
  auto [value, doubtful] = try_correction(y, 0.5 * y, residual, 0x1p-42);
  return settled<rsqrt, rsqrt_precise, F32>({select(isnan(residual), y, value), doubtful}, x);
}

template <NarrowFloat V>
V rsqrt(V x) {
  return settle_doubt<rsqrt, rsqrt_precise>(x);
}

// Dividing twice, since x sqrt(x) may overflow or vanish.
template <FloatVector V>
V rsqrt_derivative(V x) {
  return -0.5 / sqrt(x) / x;
}

inline F32 rsqrt_of_subnormal(F32 x) { return rsqrt(x * 0x1p24) * 0x1p12; }

JAX_OPS_OP(140, rsqrt, 1, kCostly);
JAX_OPS_OP(141, rsqrt_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
