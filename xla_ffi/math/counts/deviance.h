// The deviance of a count k from its mean m: k ln(k / m) + m - k. It is never negative, and its
// error here is relative, even where k is near m and the terms cancel.
#pragma once

#include "math/constants/counts.h"
#include "math/exponential/log.h"

namespace jax_ops::JAX_OPS_ISA::counts {

// A `Real` is an F64 or a Pair. A log-probability needs only the first. A probability needs the
// second, since the exponential magnifies an error by up to 745.
template <class Real>
Real to_real(Pair x) {
  if constexpr (kSame<Real, Pair>) {
    return x;
  } else {
    return x.hi;
  }
}
inline F64 leading(F64 x) { return x; }
inline F64 leading(Pair x) { return x.hi; }

inline constexpr double kDevianceLimit = 0x1p500;

// For k and m within a factor kDevianceLimit of 1. Let n = 2^e m be near k, and
// t = 2 (k - n) / (k + n). The deviance is k e ln 2 + m - n + (k - n) t / 2 + k (2 atanh(t/2) - t).
template <class Real>
Real deviance_in_range(F64 k, Pair mean) {
  const U64 biased = (to_bits(k) - to_bits(mean.hi) + to_bits(F64(1.5))) >> 52;
  const F64 power = from_bits(biased << 52);
  const F64 e = from_bits(biased | to_bits(F64(0x1p52))) - (0x1p52 + 1023);
  const Pair scaled = {mean.hi * power, mean.lo * power};
  const Real gap = to_real<Real>(ordered_sum(k - scaled.hi, -scaled.lo));
  const Real near = to_real<Real>(scaled);
  const Real t = gap / ((near + k) * 0.5), t2 = t * t;
  const F64 s = leading(t2);
  const F64 tail = s * even_odd_horner(s, s * s, kDevianceTail);
  const Real cubic = t2 * t * (to_real<Real>(kDevianceCubic) + tail);
  return ((to_real<Real>(kLn2) * e + cubic) * k + (to_real<Real>(mean) - near)) + gap * t * 0.5;
}

// For a k or a mean of any size, even a mean that underflows.
JAX_OPS_RARE Pair deviance_of_any(F64 k, Pair total, Pair share) {
  const Pair mean = total * share;
  const F64 scale = select(k > 1.0, F64(0x1p-600), 0x1p600);
  const Pair scaled = deviance_in_range<Pair>(k * scale, {mean.hi * scale, mean.lo * scale});
  const auto ln = [](Pair x) { return normalized(log_of_any(x.hi)) + x.lo / x.hi; };
  const Pair far = (ln(Pair(k)) - ln(total) - ln(share) - 1.0) * k + mean;
  const Mask64 is_near = (k * 0x1p-8 < mean.hi) & (mean.hi * 0x1p-8 < k);
  return select(is_near, Pair(scaled.hi / scale, scaled.lo / scale),
                select(isfinite(far.hi), far, Pair(F64(kInfinity))));
}

// For k >= 0 and the finite mean total * share >= 0. An infinite result has a lo of zero.
template <class Real>
Real deviance(F64 k, Pair total, Pair share) {
  const Pair mean = total * share;
  // A zero count is common, and would send subnormals, which are slow, through the formula.
  Real result = deviance_in_range<Real>(select(k == 0.0, 1.0, k), mean);
  const Mask64 unusual =
      (k > 0.0) & ((min(k, mean.hi) < 1 / kDevianceLimit) | (max(k, mean.hi) > kDevianceLimit));
  if (any(unusual)) [[unlikely]] {
    result = select(unusual, to_real<Real>(deviance_of_any(k, total, share)), result);
  }
  return select(k == 0.0, to_real<Real>(mean), result);
}

}  // namespace jax_ops::JAX_OPS_ISA::counts
