// Debye's series (DLMF 10.41), rewritten in powers of 1 / R for R = hypot(v, x). In that form it
// needs only a large R, so it serves for a large x with a small order too. With s = 1 for I and -1
// for K, and a constant c, the scaled function is
//
//   c e^(s (R - x - v asinh(v / x))) / sqrt(R) * sum of (s / R)^k P_k(v^2 / R^2).
//
// The derivative is taken term by term, so nothing cancels at a large x.
#pragma once

#include "math/bessel_orders/estimate.h"

namespace jax_ops::JAX_OPS_ISA::any_order {

struct Debye {
  Pair radius;
  Pair excess;  // R - x
  Pair angle;   // asinh(v / x), which is ln((v + R) / x).
  F64 factor;   // All but the exponential.
  F64 decay;    // -d ln(factor) / d ln(R), at a fixed v.

  F64 log_slope(F64 x, double sign) const {
    const F64 cosine = min(x, kLargestArgument) / radius.hi;
    return fma(-cosine * cosine, decay, sign * excess.rounded());
  }
};

// For v >= 0 and x > 0.
JAX_OPS_RARE Debye debye(F64 v, F64 x, double sign, int terms) {
  const F64 limited = min(x, kLargestArgument);
  const Pair square = exact_product(v, v);
  const Pair radius = sqrt(square + exact_product(limited, limited));
  const Pair excess = square / (radius + limited);

  // A tiny x is lifted, lest the quotient overflow. The 1 that log1p adds is then negligible.
  const Mask64 tiny = x < 0x1p-800;
  const Pair quotient = (excess + v) / Pair(select(tiny, limited * 0x1p300, limited));
  auto [k, f] = log1p_argument(normalized(quotient));
  const Pair angle = normalized(log_reduced(select(tiny, k + 300.0, k), f.hi, f.lo));

  const F64 step = sign / radius.hi, p2 = square.hi * (step * step);
  F64 sum = 0.0, slope_sum = 0.0;
  int next = terms * (terms + 1) / 2;
  for (int degree = terms - 1; degree >= 0; --degree) {
    --next;
    F64 term = kDebyeSeries[next], slope_term = kDebyeSlopeSeries[next];
    for (int left = degree; left > 0; --left) {
      --next;
      term = fma(term, p2, kDebyeSeries[next]);
      slope_term = fma(slope_term, p2, kDebyeSlopeSeries[next]);
    }
    sum = fma(sum, step, term);
    slope_sum = fma(slope_sum, step, slope_term);
  }
  const F64 scaled = sum * (sign > 0 ? kBesselIScale : kBesselKScale);
  return {radius, excess, angle, scaled / sqrt(max(radius.hi, x)), slope_sum / sum};
}

}  // namespace jax_ops::JAX_OPS_ISA::any_order
