// Polynomials, with their coefficients in order of rising degree.
#pragma once

#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {

struct Ratio {
  F64 numerator, denominator;
};

// The stage that takes a ratio. A division is slow enough to deserve one.
struct Quotient {
  F64 operator()(Ratio x) const { return x.numerator / x.denominator; }
};

// c[kFirst] + x c[kFirst + kStep] + x^2 c[kFirst + 2 kStep] + ...
template <int kFirst = 0, int kStep = 1, FloatVector V, class T, int kSize>
V horner(V x, const T (&c)[kSize]) {
  if constexpr (kFirst + kStep >= kSize) {
    return c[kFirst];
  } else {
    return fma(horner<kFirst + kStep, kStep>(x, c), x, c[kFirst]);
  }
}

// The even and odd terms as two chains, given x2 = x^2: half the latency of `horner`.
template <FloatVector V, class T, int kSize>
V even_odd_horner(V x, V x2, const T (&c)[kSize]) {
  return fma(horner<1, 2>(x2, c), x, horner<0, 2>(x2, c));
}

// Estrin's scheme, for the kCount terms from c[kFirst]: a tree, with the least latency.
template <int kFirst, int kCount, FloatVector V, class T, int kSize>
V estrin(V x, const T (&c)[kSize]) {
  if constexpr (kCount == 1) {
    return c[kFirst];
  } else {
    constexpr int kLow = kCount > 8 ? 8 : kCount > 4 ? 4 : kCount > 2 ? 2 : 1;
    V power = x;
    JAX_OPS_UNROLL
    for (int degree = 1; degree < kLow; degree *= 2) power = power * power;
    return fma(estrin<kFirst + kLow, kCount - kLow>(x, c), power, estrin<kFirst, kLow>(x, c));
  }
}
template <FloatVector V, class T, int kSize>
V estrin(V x, const T (&c)[kSize]) {
  return estrin<0, kSize>(x, c);
}

// In pairs throughout. Slow, for the rare lanes that need it.
template <int kSize>
Pair horner(Pair x, const PairConstant (&c)[kSize]) {
  Pair sum = c[kSize - 1];
  JAX_OPS_KEEP_LOOP
  for (int i = kSize - 2; i >= 0; --i) sum = sum * x + c[i];
  return sum;
}

}  // namespace jax_ops::JAX_OPS_ISA
