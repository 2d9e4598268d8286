"""`polygamma` and `zeta`, in MPFR, which has only Riemann's zeta function itself."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jax_ops.checks.accuracy.definitions.definition import Definition, Formula

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from jax_ops.checks.accuracy.formats import Floats
    from jax_ops.checks.accuracy.sampling import Sampler

# A reflection cancels up to 53 bits, and then as many again beside a zero.
_GUARD_BITS = 110
_LARGEST_PARAMETER = 1e7


@functools.cache
def _bernoulli_over_factorial(j: int, bits: int) -> Any:
    """B_2j / (2j)!. The caller is working to `bits`."""
    import gmpy2

    return (-1) ** (j + 1) * 2 * gmpy2.zeta(2 * j) / (2 * gmpy2.const_pi()) ** (2 * j)


def _positive_zeta(s: Any, q: Any) -> Any:
    """Adds terms until the rest is negligible, or Euler and Maclaurin's series for it converges."""
    import gmpy2

    bits = gmpy2.get_context().precision
    tolerance, total, a = gmpy2.exp2(-bits), gmpy2.zero(), q
    while a < s / 2 + bits / 6:
        term = a**-s
        total, a = total + term, a + 1
        if term * (1 + a / (s - 1)) <= tolerance * total:
            return total
    power = a**-s
    total, rising = total + power * (a / (s - 1) + 0.5), power * s / a
    for j in itertools.count(1):
        term = _bernoulli_over_factorial(j, bits) * rising
        if abs(term) <= tolerance * total:
            return total
        total, rising = total + term, rising * (s + 2 * j - 1) * (s + 2 * j) / a**2


def _zeta(s: Any, q: Any) -> Any:
    import gmpy2

    if q > 0:
        return _positive_zeta(s, q)
    sign = 1 if gmpy2.is_integer(s / 2) else -1
    above, below = q - gmpy2.floor(q), gmpy2.ceil(q) - q
    # The terms of every integer k; then less those of the negative ones.
    if sign < 0 and above == below:
        every = 0
    else:
        with gmpy2.context(precision=gmpy2.get_context().precision + _GUARD_BITS):
            every = _positive_zeta(s, above) + sign * _positive_zeta(s, below)
    return every - sign * _positive_zeta(s, 1 - q)


def _polygamma(n: Any, x: Any) -> Any:
    import gmpy2

    if n == 0:
        return gmpy2.digamma(x)
    return (-1) ** (int(n) + 1) * gmpy2.gamma(n + 1) * _zeta(n + 1, x)


def _lifted(function: Callable[[Any, Any], Any]) -> Formula:
    return lambda m, *operands: np.frompyfunc(function, 2, 1)(*operands)


def _is_whole(x: Floats) -> Any:
    return x == np.rint(x)


def _is_regular(x: Floats) -> Any:
    """Finite, and no pole."""
    return np.isfinite(x) & ((x > 0) | ~_is_whole(x))


def _beside_negative_zeros(draw: Sampler, s: Floats) -> Floats:
    """For an odd s, zeta(s, q) has a zero just above each negative half-integer."""
    half = draw.integers(0, 3) + 0.5
    left_out = sum((2 * (half + k)) ** -s for k in range(1, 200))
    slope = 4 * s * sum((2.0 * k + 1) ** (-s - 1) for k in range(200))
    return draw.one_of(draw.beside(-left_out / slope - half), draw.near(-half))


def _polygamma_searches(draw: Sampler) -> Iterator[ArrayLike]:
    yield [draw.integers(0, 40), np.abs(draw.log_uniform(-8, 12))]
    yield [draw.integers(0, 12), draw.one_of(draw.extreme(), draw.log_uniform(-130, 130))]
    yield [draw.integers(0, 40), -np.abs(draw.log_uniform(-4, 8))]
    n = draw.integers(2, 36)  # An odd order's derivative has these zeros.
    yield [n, _beside_negative_zeros(draw, n + 1 + n % 2)]
    # A high order is in range only where x is near n / e.
    n = draw.format.round(np.rint(2 ** draw.uniform(5, np.log2(_LARGEST_PARAMETER))))
    yield [n, n / np.e * np.exp(draw.uniform(-0.6, 0.6) * draw.format.max_exponent / n)]


def _zeta_searches(draw: Sampler) -> Iterator[ArrayLike]:
    yield [1 + np.abs(draw.log_uniform(-draw.format.precision, 2)), np.abs(draw.any_bits())]
    yield [1 + np.abs(draw.log_uniform(-4, 7)), np.abs(draw.log_uniform(-4, 8))]
    x = 1 + np.abs(draw.log_uniform(-2, 23))  # With results over the whole range.
    yield [x, 2 ** (draw.uniform(-1.1, 1.1) * draw.format.max_exponent / x)]
    yield [draw.integers(2, 60), -np.abs(draw.log_uniform(-4, 8))]
    x = draw.integers(2, 30)
    yield [x, _beside_negative_zeros(draw, x + 1 - x % 2)]


DEFINITIONS = {
    "polygamma": Definition(
        _lifted(_polygamma),
        (None, _lifted(lambda n, x: _polygamma(n + 1, x))),
        domain=lambda n, x: _is_whole(n) & (n >= 0) & (n <= _LARGEST_PARAMETER) & _is_regular(x),
        absolute=lambda argument, n, x: x < 0,
        searches=_polygamma_searches,
        cost=20,
    ),
    "zeta": Definition(
        _lifted(_zeta),
        (None, _lifted(lambda x, q: -x * _zeta(x + 1, q))),
        domain=lambda x, q: (
            (x > 1) & (x <= _LARGEST_PARAMETER) & _is_regular(q) & ((q > 0) | _is_whole(x))
        ),
        absolute=lambda argument, x, q: q < 0,
        searches=_zeta_searches,
        cost=20,
    ),
}
