"""Exact values, and the distance of a result from them in units in the last place (ULP)."""

from collections.abc import Sequence
from dataclasses import dataclass

import gmpy2
import numpy as np

from jax_ops.checks.accuracy.arithmetic import MPFR, Numbers, elementwise
from jax_ops.checks.accuracy.formats import Floats, Format, Integers, Mask, ignoring_float_errors

CORRECTLY_ROUNDED = 0.5

_binary_exponent = elementwise(lambda x: gmpy2.get_exp(x) if gmpy2.is_regular(x) else -(2**30))
_scale = elementwise(lambda x, n: gmpy2.mul_2exp(x, n) if n > 0 else gmpy2.div_2exp(x, -n), 2)


@dataclass(frozen=True)
class Exact:
    """Real numbers `(whole + fraction) * 2**exponent`, where `2**exponent` is the format's ULP.

    `whole` is the nearest integer, so it holds the correct rounding however near a tie the number
    is; or it is an infinity or NaN. The exponent may lie past the format's range.
    """

    format: Format
    whole: Floats
    fraction: Floats
    exponent: Integers

    @classmethod
    @ignoring_float_errors()
    def from_float64(cls, format: Format, values: Floats) -> "Exact":
        exponent = format.ulp_exponent(values)
        scaled = np.ldexp(values, -exponent)
        whole = np.rint(scaled)
        return cls(format, whole, np.where(np.isfinite(whole), scaled - whole, 0.0), exponent)

    @classmethod
    @ignoring_float_errors()
    def from_mpfr(cls, format: Format, values: Numbers) -> "Exact":
        """Call this at the precision that `values` were computed in."""
        exponent = _binary_exponent(values).astype(np.int32) - format.precision
        exponent = np.maximum(exponent, format.min_exponent)
        scaled = _scale(values, -exponent)
        whole = MPFR.rint(scaled)
        fraction = np.nan_to_num((scaled - whole).astype(np.float64))
        return cls(format, whole.astype(np.float64), fraction, exponent)

    def overwrite(self, chosen: Mask, better: "Exact") -> None:
        self.whole[chosen] = better.whole
        self.fraction[chosen] = better.fraction
        self.exponent[chosen] = better.exponent

    @ignoring_float_errors()
    def rounded(self) -> Floats:
        return self.format.overflowed(np.ldexp(self.whole, self.exponent))

    def is_zero(self) -> Mask:
        return np.asarray((self.whole == 0) & (self.fraction == 0))

    def distance_from_tie(self) -> Floats:
        """How far, in ULP, each number is from rounding the other way."""
        return 0.5 - np.abs(self.fraction)

    def near_tie(self, relative_error: float) -> Mask:
        """Where an error of that size could change the rounding."""
        reach = (np.abs(self.whole) + 1) * relative_error
        return np.asarray(np.isfinite(self.whole) & (self.distance_from_tie() <= reach))


def same_bits(a: Floats, b: Floats) -> Mask:
    """Equality that tells the zeros apart and takes all NaNs as one."""
    return np.asarray(((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b)))


@ignoring_float_errors()
def _distance(got: Floats, exact: Exact, unit_exponent: Integers) -> Floats:
    """|got - exact| / 2**unit_exponent. An overflow counts as the number after the largest."""
    format, rounded = exact.format, exact.rounded()
    overflowed = np.isinf(got) if format.has_infinity else np.isnan(got)
    sign = np.copysign(1.0, got if format.has_infinity else exact.whole)
    after_largest = np.ldexp(format.largest, -unit_exponent) + np.ldexp(
        1.0, format.max_exponent - format.precision - unit_exponent
    )
    scaled = np.where(overflowed, sign * after_largest, np.ldexp(got, -unit_exponent))
    shift = exact.exponent - unit_exponent
    distance = np.abs(scaled - np.ldexp(exact.whole, shift) - np.ldexp(exact.fraction, shift))
    distance[np.isnan(distance)] = np.inf
    return np.where(~np.isfinite(rounded) & same_bits(got, rounded), 0.0, distance)


def ulp_error(got: Floats, exact: Exact, absolute: Mask | bool = False) -> Floats:
    """The error in ULP of the exact value, or of max(|exact|, 1) where `absolute`.

    A wrong NaN, or a miss of an exact infinity, is infinitely far off.
    """
    format = exact.format
    # Below a power of two the spacing halves. Without this, missing an exact 1 would cost only 0.5.
    below_power_of_two = (
        (np.abs(exact.whole) == 2.0 ** (format.precision - 1))
        & (exact.fraction == 0)
        & (np.abs(got) < np.abs(exact.rounded()))
    )
    unit = np.where(below_power_of_two, exact.exponent - 1, exact.exponent)
    unit = np.maximum(unit, format.min_exponent)
    return _distance(got, exact, np.where(absolute, np.maximum(unit, 1 - format.precision), unit))


def rounding_error(got: Floats, exact: Exact) -> Floats:
    """`ulp_error`, but over 0.5 exactly where `got` is not the correct rounding, ties included."""
    error = ulp_error(got, exact)
    just_wrong = np.nextafter(CORRECTLY_ROUNDED, 1)
    return np.where(same_bits(got, exact.rounded()), error, np.maximum(error, just_wrong))


def wrong_zero(got: Floats, exact: Exact) -> Mask:
    """Where a zero has the wrong sign, or an exact zero was missed."""
    wrong_sign = (got == 0) & (np.signbit(got) != np.signbit(exact.whole))
    return np.asarray(wrong_sign | (exact.is_zero() & (got != 0)))


@ignoring_float_errors()
def norm_error(got: Sequence[Floats], exact: Sequence[Exact]) -> Floats:
    """|got - exact| in ULP of |exact|, for complex numbers given as their two parts."""
    real, imag = exact
    unit = np.maximum(real.exponent, imag.exponent)
    modulus = np.hypot(*(np.ldexp(part.whole, part.exponent - unit) for part in exact))
    is_in_next_binade = np.isfinite(modulus) & (modulus >= 2.0**real.format.precision)
    unit = np.where(is_in_next_binade, unit + 1, unit)
    return np.hypot(_distance(got[0], real, unit), _distance(got[1], imag, unit))
