// Powers of two as a ratio, for estimates that end in a division anyway: the ratio takes fewer
// steps than a polynomial, and is far more accurate.
#pragma once

#include "math/common/polynomial.h"
#include "math/common/scaling.h"
#include "math/constants/exp.h"
#include "math/constants/exp_ratio.h"

namespace jax_ops::JAX_OPS_ISA {

// 2^(a b) for |a b| <= 1020, within 2^-46. The denominator is near 1.
inline Ratio exp2_ratio(F64 a, F64 b) {
  const RoundedInteger k = round_product(a, b);
  const F64 r = fma(a, b, -k.value);
  const F64 r2 = r * r;
  const F64 even = horner(r2, kExp2RatioEven), odd = horner(r2, kExp2RatioOdd);
  // A NaN may not survive the sum of bits, but it does in the denominator.
  return {from_bits(to_bits(fma(r, odd, even)) + (k.bits << 52)), fma(-r, odd, even)};
}

}  // namespace jax_ops::JAX_OPS_ISA
