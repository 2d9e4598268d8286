// The cube root. With |x| = 8^q z, a polynomial gives y near z^(-1/3), so that z y^2 is near the
// root of z, and y^2 / 3 serves a Newton step in place of a division.
#pragma once

#include "math/common/mantissa.h"
#include "math/common/op.h"
#include "math/common/rounding.h"
#include "math/constants/cbrt.h"

namespace jax_ops::JAX_OPS_ISA {

// cbrt(x) = power (root + slope residual), for finite x other than zero.
template <FloatVector V>
struct CubeRoot {
  V power, root, slope, residual;

  V rounded() const { return power * fma(slope, residual, root); }
};

template <FloatVector V>
CubeRoot<V> cube_root(V x) {
  using Format = FormatOf<V>;
  constexpr double kBiasedShift = 1.5 * (1ull << Format::kFraction) + Format::kBias;
  auto [k, mantissa] = centre(abs(x));
  const V shifted = fma(k, 1.0 / 3, kBiasedShift);
  const V rest = fma(shifted - kBiasedShift, -3.0, k);  // -1, 0 or 1.
  const V z = mantissa * horner(rest, kPowerOfRest);
  const V f = mantissa - 1.0;
  V y = horner(rest, kInverseCbrtOfRest);
  if constexpr (kSame<V, F32>) {
    y = y * even_odd_horner(f, f * f, kInverseCbrtShort);
  } else {
    y = y * even_odd_horner(f, f * f, kInverseCbrt);
  }
  const V y2 = y * y, root = z * y2, square = root * root;
  return {flip_sign(from_bits(to_bits(shifted) << Format::kFraction), x), root, y2 * (1.0 / 3),
          fma(fma(-root, root, square), root, fma(-square, root, z))};
}

template <FloatVector V>
typename V::Truth is_own_cube_root(V x) {
  return (x == 0.0) | ~isfinite(x);
}

inline F64 cbrt(F64 x) { return select(is_own_cube_root(x), x, cube_root(x).rounded()); }

inline Pair cbrt_precise(F64 x) {
  const F64 root = cbrt(x);
  const Pair square = exact_product(root, root);
  return {root, (square * root - x).hi / (-3.0 * square.hi)};
}

// The first root is within about 2^-20, and the step leaves twice the square of that.
inline auto cbrt_stages(F32) {
  return Stages([](F32 x) { return cube_root(x); },
                [](auto first, F32 x) {
                  auto [power, root, slope, residual] = first;
                  auto [value, doubtful] = try_correction(root, slope, residual, 0x1p-35);
                  const Mask32 special = is_own_cube_root(x);
                  return settled<cbrt, cbrt_precise, F32>(
                      {select(special, x, power * value), doubtful & ~special}, x);
                });
}

template <NarrowFloat V>
V cbrt(V x) {
  return settle_doubt<cbrt, cbrt_precise>(x);
}

// cbrt(x) / 3x, which rounds less than squaring the root would.
template <FloatVector V>
V cbrt_derivative(V x) {
  const auto special = is_own_cube_root(x);
  return select(special, 1.0, cube_root(x).rounded()) / select(special, abs(x), x) * (1.0 / 3);
}

JAX_OPS_OP(142, cbrt, 1, kCostly);
JAX_OPS_OP(143, cbrt_derivative, 1, kCostly);

}  // namespace jax_ops::JAX_OPS_ISA
