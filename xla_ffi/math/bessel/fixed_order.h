// What i0e and i1e share: e^-a I(a) for a >= 0, of order 0 or 1, at three precisions.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/op.h"
#include "math/common/piecewise.h"
#include "math/common/rounding.h"
#include "math/constants/bessel.h"
#include "math/constants/pi.h"

namespace jax_ops::JAX_OPS_ISA {

// `near`, which holds up to kBesselLimit, and past that P(1 / a) / a^(kFall + 1/2).
template <int kFall, int kSize>
F64 with_bessel_tail(F64 a, F64 near, const double (&far)[kSize]) {
  const Mask64 is_far = a > kBesselLimit;
  if (!any(is_far)) return near;
  const F64 inverse = 1.0 / a, value = horner(inverse, far) / sqrt(a);
  return select(is_far, kFall == 0 ? value : value * inverse, near);
}

// The stages of |x|^kOrder P / (Q sqrt(s)), with s = |x| + kBesselRootShift. Given a float32 root
// r, 1 / sqrt(s) is 2r / (r^2 + s) within 2^-46, so one division does and no float64 root.
template <int kOrder, const auto& kAbove, const auto& kBelow>
auto fixed_order_estimate() {
  struct Rooted {
    F64 a;
    F32 root;
  };
  return Stages(
      [](F32 x) {
        return Rooted{to_f64(abs(x)), sqrt(min(0x1.fffffep127, abs(x) + kBesselRootShift))};
      },
      [](Rooted x) {
        // Past this only the leading terms count, and their powers must not overflow.
        const F64 held = min(0x1p60, x.a), root = to_f64(x.root);
        const F64 p = horner(held, kAbove) * (root + root);
        return Ratio{kOrder == 0 ? p : p * held,
                     horner(held, kBelow) * fma(root, root, x.a + kBesselRootShift)};
      },
      Quotient());
}

// For a in the range of float32, within 2^-80: Taylor's series, or else the asymptotic one.
JAX_OPS_RARE Pair fixed_order_precise(int order, F64 a) {
  const F64 quarter_square = 0.25 * a * a;  // Exact, as are the other factors below.
  Pair taylor = kOne, asymptotic = kOne;
  JAX_OPS_KEEP_LOOP
  for (int k = 60; k > 0; --k) {
    taylor = taylor * quarter_square / Pair(F64(k * (k + order))) + 1.0;
    const F64 rise = (2 * k - 1) * (2 * k - 1) - 4 * order;
    asymptotic = asymptotic * rise / Pair(F64(8 * k) * a) + 1.0;
  }
  const F64 lead = order == 0 ? F64(1.0) : 0.5 * a;
  return select(a < 32.0, taylor * lead * exp_precise(Pair(-a)),
                asymptotic / sqrt(Pair(kPi) * (a + a)));
}

}  // namespace jax_ops::JAX_OPS_ISA
