"""The two arithmetics that a definition is evaluated in: float64, and MPFR at any precision.

Both work on NumPy arrays (MPFR's hold objects), so operators and `np.where` serve either.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import gmpy2
import numpy as np
import scipy.special

from jax_ops.checks.accuracy import normal_and_bessel

Arithmetic = SimpleNamespace
Numbers = Any
"""An array of an arithmetic's numbers, or a scalar that broadcasts to one."""

_UNARY_IN_BOTH = [
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "rint"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh"),
]
_BINARY_IN_BOTH = ["atan2", "hypot", "fmod"]


def _float64_erfinv(x: Numbers) -> Numbers:
    # SciPy takes microseconds to report a domain error, and loses the sign of -0.
    inside = np.abs(x) <= 1
    return np.where(inside, np.copysign(scipy.special.erfinv(np.where(inside, x, 0)), x), np.nan)


def _float64_digamma(x: Numbers) -> Numbers:
    # SciPy's own reflection loses bits beside the poles.
    positive, offset = scipy.special.digamma(np.where(x < 0, 1 - x, x)), x - np.rint(x)
    reflected = np.where(offset == 0, np.nan, positive - np.pi / np.tan(np.pi * offset))
    return np.where(x < 0, reflected, positive)


def _float64_trigamma(x: Numbers) -> Numbers:
    # SciPy would walk from a negative x up to 0, one integer at a time.
    positive = scipy.special.zeta(2, np.where(x < 0, 1 - x, x))
    return np.where(x < 0, (np.pi / np.sin(np.pi * (x - np.rint(x)))) ** 2 - positive, positive)


def _float64_gammaln(x: Numbers) -> Numbers:
    # SciPy overflows for a subnormal x, and gives -inf for -inf.
    tiny = np.abs(x) < 2.0**-60
    return np.where(
        tiny, -np.log(np.abs(x)), np.where(np.isinf(x), np.inf, scipy.special.gammaln(x))
    )


FLOAT64 = Arithmetic(
    **{name: getattr(np, name) for name in _UNARY_IN_BOTH + _BINARY_IN_BOTH},
    number=np.float64,
    pi=lambda: np.pi,
    floor=np.floor,
    ceil=np.ceil,
    trunc=np.trunc,
    signbit=np.signbit,
    pow=np.power,
    exp10=lambda x: np.power(10.0, x),
    erf=scipy.special.erf,
    erfc=scipy.special.erfc,
    erfinv=_float64_erfinv,
    gammaln=_float64_gammaln,
    digamma=_float64_digamma,
    trigamma=_float64_trigamma,
    erfcx=scipy.special.erfcx,
    erfcx_slope=normal_and_bessel.float64_erfcx_slope,
    ndtri=normal_and_bessel.float64_ndtri,
    bessel=normal_and_bessel.float64_bessel,
    bessel_slope=normal_and_bessel.float64_bessel_slope,
)


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Make MPFR work to `bits`, whatever context the caller had set."""
    with gmpy2.context(precision=bits):
        yield


def _mpfr_erfinv(x: Any) -> Any:
    estimate = gmpy2.mpfr(float(FLOAT64.erfinv(float(x))))
    if not gmpy2.is_regular(estimate):
        return estimate
    wanted_bits, right_bits = gmpy2.get_context().precision, 45
    # Near 1, the residual cancels as many bits as the input has.
    with precision(wanted_bits + 64):
        while right_bits < wanted_bits:
            slope = 2 * gmpy2.exp(-estimate * estimate) / gmpy2.sqrt(gmpy2.const_pi())
            newton_step = (gmpy2.erf(estimate) - x) / slope
            estimate -= newton_step / (1 + estimate * newton_step)  # Halley's correction
            right_bits = 3 * right_bits - 7
    return estimate


@functools.cache
def _bernoulli(n: int) -> Any:
    """B_n for even n, as a fraction."""
    if n == 0:
        return gmpy2.mpq(1)
    earlier = sum(gmpy2.comb(n + 1, k) * _bernoulli(k) for k in range(0, n, 2))
    return gmpy2.mpq(1, 2) - earlier / (n + 1)


def _mpfr_trigamma(x: Any) -> Any:
    """MPFR has none before 4.3. This steps up to where the asymptotic series is precise enough."""
    if not gmpy2.is_finite(x):
        return gmpy2.zero() if x > 0 else gmpy2.nan()
    if x < 0:
        pi = gmpy2.const_pi()
        return (pi / gmpy2.sin(pi * (x - gmpy2.rint(x)))) ** 2 - _mpfr_trigamma(1 - x)
    bits = gmpy2.get_context().precision
    steps = int(max(bits // 4 - x, 0))
    far = x + steps
    total = sum(1 / (x + k) ** 2 for k in range(steps)) + 1 / far + 0.5 / far**2
    n, power, ratio = 0, 1 / far, 1 / far**2
    while True:
        n, power = n + 2, power * ratio
        term = _bernoulli(n) * power
        if abs(term) <= gmpy2.div_2exp(total, bits):
            return total
        total += term


def elementwise(function: Callable[..., Any], arity: int = 1) -> Callable[..., Numbers]:
    """Lift a function of MPFR or MPC numbers to arrays of them."""
    lifted: Callable[..., Numbers] = np.frompyfunc(function, arity, 1)
    return lifted


_is_signed = elementwise(gmpy2.is_signed)

MPFR = Arithmetic(
    **{name: elementwise(getattr(gmpy2, name)) for name in _UNARY_IN_BOTH},
    **{name: elementwise(getattr(gmpy2, name), 2) for name in _BINARY_IN_BOTH},
    number=elementwise(gmpy2.mpfr),
    pi=gmpy2.const_pi,
    floor=elementwise(gmpy2.rint_floor),
    ceil=elementwise(gmpy2.rint_ceil),
    trunc=elementwise(gmpy2.rint_trunc),
    signbit=lambda x: _is_signed(x).astype(bool),
    pow=np.power,
    exp10=elementwise(gmpy2.exp10),
    erf=elementwise(gmpy2.erf),
    erfc=elementwise(gmpy2.erfc),
    erfinv=elementwise(_mpfr_erfinv),
    gammaln=elementwise(lambda x: gmpy2.lgamma(x)[0]),
    digamma=elementwise(gmpy2.digamma),
    trigamma=elementwise(_mpfr_trigamma),
    erfcx=elementwise(normal_and_bessel.mpfr_erfcx),
    erfcx_slope=elementwise(normal_and_bessel.mpfr_erfcx_slope),
    ndtri=elementwise(normal_and_bessel.mpfr_ndtri),
    bessel=elementwise(normal_and_bessel.mpfr_bessel, 2),
    bessel_slope=elementwise(normal_and_bessel.mpfr_bessel_slope, 2),
)
