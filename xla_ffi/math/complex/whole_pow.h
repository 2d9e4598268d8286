// z^n for an integer n in parts, as in math/power/whole_pow.h. Near z = 1 the phase depends on more
// digits of n than one float holds, so here the imaginary part of `high` carries the next ones:
// n = high.re + high.im + low.re.
#pragma once

#include "math/complex/pow.h"
#include "math/power/whole_pow.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
Pair joined_exponent(Complex<V> high, Complex<V> low) {
  return exact_sum(cast<F64>(high.re), cast<F64>(high.im)) + cast<F64>(low.re);
}

// z i^count, for a whole count.
inline C128 after_quarter_turns(C128 z, F64 count) {
  const F64 turns = count - 4.0 * rint(0.25 * count);
  const C128 turned = select(abs(turns) == 1.0, C128{-z.im, z.re}, z);
  return select((turns == -1.0) | (abs(turns) == 2.0), negative(turned), turned);
}

// Quarter turns are taken out of z first. Their power needs only the last digits of n, so the
// powers of -1 and i are exact however long n is.
JAX_OPS_RARE C128 long_power(C128 z, Pair n, F64 last_digits) {
  const F64 turns = select(abs(z.im) > abs(z.re), select(z.im > 0.0, F64(1.0), -1.0),
                           select(z.re < 0.0, F64(2.0), 0.0));
  auto [log_modulus, angle] = log_for_pow(after_quarter_turns(z, -turns));
  const Pair re = log_modulus * n, im = angle * n;
  const C128 power = after_quarter_turns(exp_for_pow(re, im), turns * last_digits);
  const Mask64 special = ~isfinite(re.hi + im.hi) | is_zero(z);
  return any(special) ? select(special, special_power(z, {n.hi, 0.0}), power) : power;
}

// Out of line, so that the derivative shares its code.
template <class V>
JAX_OPS_RARE Complex<V> whole_pow(Complex<V> z, Complex<V> high, Complex<V> low) {
  const Pair n = joined_exponent(high, low);
  const V rounded = cast<V>(n.hi);
  const Complex<V> power = pow(z, Complex<V>{rounded, 0.0});
  // Past 2^64, `pow` would lose the phase of even (-1)^n.
  const Mask64 is_long = (n.lo != 0.0) | (cast<F64>(rounded) != n.hi) | (abs(n.hi) > 0x1p64);
  if (!any(is_long)) return power;
  return select(is_long, cast<Complex<V>>(long_power(cast<C128>(z), n, cast<F64>(low.re))), power);
}

// n z^(n - 1), and 0 where n is 0.
template <class V>
Complex<V> whole_pow_derivative_x(Complex<V> z, Complex<V> high, Complex<V> low) {
  const Complex<V> n = {cast<V>(joined_exponent(high, low).hi), 0.0};
  return select(is_zero(n), n, multiply(n, whole_pow(z, high, Complex<V>{low.re - 1.0, low.im})));
}

}  // namespace jax_ops::JAX_OPS_ISA
