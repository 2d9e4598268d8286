"""`ive` and `kve`, in MPFR, which has neither.

They come from the power series of I, or for a large x from Hankel's series. Both may cancel badly,
so they are given as many more bits as that takes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jax_ops.checks.accuracy.definitions.definition import Definition, Formula

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from jax_ops.checks.accuracy.formats import Floats, Mask
    from jax_ops.checks.accuracy.sampling import Sampler

_LARGEST_ORDER = 100
_GUARD_BITS = 32
# Beside the zero of ive's derivative, |x ive' / ive| is under this times min(v, 1).
_BESIDE_ZERO = 1 / 32


def _more_bits(count: float) -> Any:
    import gmpy2

    return gmpy2.context(precision=gmpy2.get_context().precision + int(count) + _GUARD_BITS)


def _power_series(v: Any, x: Any) -> Any:
    """I_v(x), for a v that is not a negative integer."""
    import gmpy2

    bits, quarter_square = gmpy2.get_context().precision, x * x / 4
    total = term = gmpy2.mpfr(1)
    for k in itertools.count(1):
        term *= quarter_square / (k * (v + k))
        total += term
        if k + v > 0 and gmpy2.get_exp(term) < gmpy2.get_exp(total) - bits:
            return total * (x / 2) ** v / gmpy2.gamma(v + 1)


def _hankel_series(v: Any, x: Any, sign: int) -> Any:
    import gmpy2

    tolerance = gmpy2.exp2(-gmpy2.get_context().precision)
    with _more_bits(1.5 * v * v / x):
        total = term = gmpy2.mpfr(1)
        for k in itertools.count(1):
            term *= sign * ((2 * k - 1) ** 2 - 4 * v * v) / (8 * k * x)
            total += term
            if abs(term) <= tolerance * abs(total):
                break
        return total / gmpy2.sqrt(2 * x * gmpy2.const_pi() ** sign)


def _scaled(v: Any, x: Any, sign: int) -> Any:
    """e^-x I_v(x) for sign = 1, and e^x K_v(x) for sign = -1."""
    import gmpy2

    bits = gmpy2.get_context().precision
    if x > bits / 2 + 2 * abs(v):
        return _hankel_series(v, x, sign)
    if sign > 0:
        return _power_series(abs(v) if gmpy2.is_integer(v) else v, x) * gmpy2.exp(-x)
    # K is a limit at a whole order, so that is moved by too little to matter.
    offset = max(abs(v - gmpy2.rint(v)), gmpy2.exp2(-bits - _GUARD_BITS))
    with _more_bits(3 * x - gmpy2.get_exp(offset)):
        if abs(v - gmpy2.rint(v)) < offset:
            v = gmpy2.rint(v) + offset
        pi, difference = gmpy2.const_pi(), _power_series(-v, x) - _power_series(v, x)
        return pi / 2 * difference / gmpy2.sin(pi * v) * gmpy2.exp(x)


def _slope(v: Any, x: Any, sign: int) -> Any:
    """By DLMF 10.29.2, which cancels by a factor of x."""
    if sign < 0 or v == round(v):
        v = abs(v)
    with _more_bits(max(math.log2(x), 0)):
        return sign * _scaled(v + 1, x, sign) + (v / x - sign) * _scaled(v, x, sign)


def _formulas(sign: int) -> tuple[Formula, tuple[None, Formula]]:
    def lifted(function: Any) -> Formula:
        return lambda m, v, x: np.frompyfunc(function, 3, 1)(v, x, sign)

    return lifted(_scaled), (None, lifted(_slope))


def _domain(v: Floats, x: Floats) -> Mask:
    return (np.abs(v) <= _LARGEST_ORDER) & (x > 0) & np.isfinite(x)


def _ive_is_absolute(argument: int | None, v: Floats, x: Floats) -> Mask:
    import scipy.special

    if argument is None:
        return v < 0
    # SciPy only places the zero. Where it underflows, I_(v + 1) / I_v counts for nothing.
    ratio = np.nan_to_num(scipy.special.ive(v + 1, x) / scipy.special.ive(v, x))
    return np.asarray((v < 0) | (np.abs(v - x + x * ratio) < _BESIDE_ZERO * np.minimum(v, 1)))


def _searches(draw: Sampler) -> Iterator[ArrayLike]:
    def orders(largest: float) -> Floats:
        whole_or_half = np.rint(draw.uniform(-2 * largest, 2 * largest)) / 2
        anywhere = draw.uniform(-largest, largest), draw.uniform(0, largest)
        return draw.one_of(*anywhere, whole_or_half, draw.near(whole_or_half))

    yield [orders(_LARGEST_ORDER), np.abs(draw.log_uniform(-12, 16))]
    yield [orders(3), np.abs(draw.one_of(draw.any_bits(), draw.extreme()))]
    yield [orders(3), draw.one_of(draw.near(draw.among([2])), np.abs(draw.log_uniform(-4, 5)))]
    # Where Debye's series takes over, in either dtype.
    radius, angle = draw.near(draw.among([16, 24])), draw.uniform(-0.3, np.pi / 2)
    yield [radius * np.sin(angle), radius * np.cos(angle)]
    v = np.abs(draw.log_uniform(-6, 6))  # Around the peak of ive.
    yield [v, (v * v + v) * draw.uniform(0.5, 1.3)]


DEFINITIONS = {
    "ive": Definition(
        *_formulas(1), domain=_domain, absolute=_ive_is_absolute, searches=_searches, cost=25
    ),
    "kve": Definition(*_formulas(-1), domain=_domain, searches=_searches, cost=25),
}
