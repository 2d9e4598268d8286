"""The normal and Bessel functions that MPFR lacks, and the slopes that SciPy lacks.

Each slope is a difference that cancels for a large x. MPFR makes up for that with more bits, and
float64 takes the derivative of the asymptotic series instead.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
import scipy.special

from jax_ops.checks.accuracy.formats import Floats

_GUARD_BITS = 24
_FLOAT64_TERMS = 24


def _bits() -> int:
    return int(gmpy2.get_context().precision)


def _with_bits_for(x: Any) -> Any:
    """A context in which to lose a factor of x^2 does no harm."""
    lost = 2 * max(gmpy2.get_exp(x), 0) if gmpy2.is_regular(x) else 0
    return gmpy2.context(precision=_bits() + lost + _GUARD_BITS)


def _series(ratio: Callable[[int], Any]) -> Any:
    """1 + ratio(1) + ratio(1) ratio(2) + ..., until a term changes nothing."""
    total = term = gmpy2.mpfr(1)
    for k in itertools.count(1):
        term *= ratio(k)
        if total + term == total:
            return total
        total += term


def mpfr_erfcx(x: Any) -> Any:
    if x > 0 and x * x > _bits():  # The least term is about exp(-x^2).
        step = -0.5 / (x * x)
        return _series(lambda k: (2 * k - 1) * step) / (x * gmpy2.sqrt(gmpy2.const_pi()))
    return gmpy2.exp(x * x) * gmpy2.erfc(x)


def mpfr_erfcx_slope(x: Any) -> Any:
    if x == math.inf:
        return -gmpy2.zero()
    with _with_bits_for(x):
        return 2 * x * mpfr_erfcx(x) - 2 / gmpy2.sqrt(gmpy2.const_pi())


def float64_erfcx_slope(x: Floats) -> Floats:
    terms = np.cumprod(-np.arange(1, 2 * _FLOAT64_TERMS, 2) / 2)
    far = np.polynomial.polynomial.polyval(1 / (x * x), terms) / (x * x) * 2 / np.sqrt(np.pi)
    return np.asarray(np.where(x > 7, far, 2 * x * scipy.special.erfcx(x) - 2 / np.sqrt(np.pi)))


def mpfr_bessel(order: int, a: Any) -> Any:
    """exp(-a) I(a), for a >= 0 and an order of 0 or 1."""
    if gmpy2.is_nan(a):
        return a
    if a > _bits() / 2:  # The least term is about exp(-2a).
        hankel = _series(lambda k: ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k * a))
        return hankel / gmpy2.sqrt(2 * gmpy2.const_pi() * a)
    square = a * a / 4
    return _series(lambda k: square / (k * (k + order))) * (a / 2) ** order * gmpy2.exp(-a)


def mpfr_bessel_slope(order: int, a: Any) -> Any:
    if a == 0:
        return gmpy2.mpfr([-1, 0.5][order])
    with _with_bits_for(a):
        own = mpfr_bessel(order, a)
        return mpfr_bessel(1 - order, a) - own - order * own / a


def float64_bessel(order: int, a: Floats) -> Floats:
    values: Floats = (scipy.special.i0e, scipy.special.i1e)[order](a)
    return values


def float64_bessel_slope(order: int, a: Floats) -> Floats:
    k = np.arange(_FLOAT64_TERMS)
    terms = np.cumprod([1, *(((2 * k[1:] - 1) ** 2 - 4 * order**2) / (8 * k[1:]))]) * -(k + 0.5)
    far = np.polynomial.polynomial.polyval(1 / a, terms) / (a * np.sqrt(2 * np.pi * a))
    own = float64_bessel(order, a)
    near = float64_bessel(1 - order, a) - own - order * np.where(a == 0, 0.5, own / a)
    return np.asarray(np.where(a > 22, far, near))


def float64_ndtri(p: Floats) -> Floats:
    # SciPy takes microseconds to report a domain error.
    inside = (p >= 0) & (p <= 1)
    return np.where(inside, scipy.special.ndtri(np.where(inside, p, 0.5)), np.nan)


def mpfr_ndtri(p: Any) -> Any:
    """Halley's method from SciPy's value, in the lower tail."""
    if p > 0.5:
        return -mpfr_ndtri(1 - p)
    z = gmpy2.mpfr(float(float64_ndtri(np.asarray(float(p)))))
    if not gmpy2.is_regular(z):
        return z
    wanted_bits, right_bits = _bits(), 40
    # Near 1/2, the residual cancels as many bits as the input has.
    with gmpy2.context(precision=wanted_bits + 64):
        while right_bits < wanted_bits:
            density = gmpy2.exp(-z * z / 2) / gmpy2.sqrt(2 * gmpy2.const_pi())
            newton_step = (gmpy2.erfc(-z / gmpy2.sqrt(2)) / 2 - p) / density
            z -= newton_step / (1 + z * newton_step / 2)
            right_bits = 3 * right_bits - 20
    return z
