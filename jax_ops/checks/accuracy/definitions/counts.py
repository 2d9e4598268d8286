"""The log-probabilities of counts and their parts, by their textbook formulas.

Those cancel, so they run in MPFR with enough extra bits, one point at a time.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jax_ops.checks.accuracy.definitions.definition import Definition, Formula

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from jax_ops.checks.accuracy.arithmetic import Arithmetic, Numbers
    from jax_ops.checks.accuracy.formats import Floats, Mask
    from jax_ops.checks.accuracy.sampling import Sampler

MOST_COUNT, MOST_SHAPE = 2.0**53, 1e7
_COST = 12


def pointwise(function: Callable[..., Any], bits: Callable[..., int]) -> Formula:
    """The formula for function(gmpy2, *operands), with the precision bits(*operands as floats)."""

    def formula(m: Arithmetic, *rows: Numbers) -> Numbers:
        g = importlib.import_module("gmpy2")

        def at(*operands: Any) -> Any:
            with g.context(precision=bits(*map(float, operands))):
                return g.mpfr(function(g, *operands))

        return np.frompyfunc(at, len(rows), 1)(*rows)

    return formula


def binades_from_one(x: float) -> int:
    return abs(math.frexp(x)[1])


def _in_mpfr(function: Callable[..., Any]) -> Formula:
    """A term may be as many times larger than the result as the operands are far from 1."""
    return pointwise(function, lambda *operands: 128 + sum(map(binades_from_one, operands)))


def _times_log(x: Any, logarithm: Any) -> Any:
    return x * logarithm if x else 0


def _ratio(x: Any, y: Any) -> Any:
    return x / abs(y) if x else 0


def _log_factorial(g: Any, k: Any) -> Any:
    return g.lngamma(k + 1)


def _poisson(g: Any, k: Any, mu: Any) -> Any:
    return 0 if k == mu == 0 else _times_log(k, g.log(mu)) - mu - _log_factorial(g, k)


def _log_powers(g: Any, successes: Any, failures: Any, p: Any) -> Any:
    """A certain outcome gives +0."""
    return (_times_log(successes, g.log(p)) + _times_log(failures, g.log1p(-p))) or 0


def _binom(g: Any, k: Any, n: Any, p: Any) -> Any:
    coefficient = _log_factorial(g, n) - _log_factorial(g, k) - _log_factorial(g, n - k)
    return coefficient + _log_powers(g, k, n - k, p)


def _nbinom(g: Any, k: Any, n: Any, p: Any) -> Any:
    return g.lngamma(k + n) - g.lngamma(n) - _log_factorial(g, k) + _log_powers(g, n, k, p)


def _log_powers_slope(successes: Any, failures: Any, p: Any) -> Any:
    return _ratio(successes, p) - _ratio(failures, 1 - p)


def _digamma_rise(g: Any, a: Any, b: Any) -> Any:
    return g.digamma(a + b) - g.digamma(a)


def _is_count(k: Floats) -> Mask:
    return np.asarray((k >= 0) & (k <= MOST_COUNT) & (k == np.rint(k)))


def is_shape(a: Floats) -> Mask:
    return np.asarray((a > 0) & (a <= MOST_SHAPE))


def is_probability(p: Floats) -> Mask:
    return np.asarray((p >= 0) & (p <= 1))


def _beside_zero_in_n(argument: int | None, k: Floats, n: Floats, p: Floats) -> Mask | bool:
    """Where the derivative in n is under 1/64 of digamma(n + k) - digamma(n) - log(1 + k / n)."""
    if argument != 1:
        return False
    digamma = importlib.import_module("scipy.special").digamma
    # The difference cancels in float64 for a large n, where its first term is near enough.
    rest = np.where(n > 1e3, k / (n + k) / (2 * n), digamma(n + k) - digamma(n) - np.log1p(k / n))
    return np.asarray(np.abs(np.log(p) + np.log1p(k / n) + rest) < rest / 64)


def sizes(sampler: Sampler, low: float, high: float) -> Floats:
    """Between those powers of two."""
    return np.abs(sampler.log_uniform(low, high))


def shapes(sampler: Sampler) -> Floats:
    """Small, ordinary and large ones alike, and now and then the tiniest."""
    tiny = sampler.one_of(sizes(sampler, -1074, 0), sizes(sampler, -30, 0))
    return sampler.one_of(tiny, sizes(sampler, -2, 3), sizes(sampler, 2, 9), sizes(sampler, 6, 23))


def chances(sampler: Sampler) -> Floats:
    small = sizes(sampler, -sampler.format.precision, -1)
    return sampler.one_of(sampler.uniform(0, 1), small, 1 - small, sizes(sampler, -1074, -1))


def deviations(sampler: Sampler) -> Floats:
    """From the mean, in standard deviations: out to where the probability underflows."""
    return sampler.one_of(sampler.uniform(-4, 4), sampler.uniform(-40, 40))


def _counts(sampler: Sampler) -> Floats:
    large = np.rint(sizes(sampler, 0, 53))
    return sampler.one_of(sampler.integers(0, 3), sampler.integers(0, 60), large, large[::-1])


def _poisson_searches(sampler: Sampler) -> Iterator[ArrayLike]:
    k = _counts(sampler)
    yield [k, np.abs(k + deviations(sampler) * np.sqrt(k))]
    yield [k, k * 2 ** sampler.uniform(-2, 2)]
    yield [k, sampler.one_of(sizes(sampler, -1074, 1024), sampler.among([0]))]


def _chances_for(sampler: Sampler, successes: Floats, failures: Floats) -> Iterator[Floats]:
    total = successes + failures
    yield (successes + deviations(sampler) * np.sqrt(successes * failures / total)) / total
    yield successes / total * 2 ** sampler.uniform(-2, 1)
    yield chances(sampler)
    yield sampler.one_of(chances(sampler), sampler.among([0, 1]))


def _binom_searches(sampler: Sampler) -> Iterator[ArrayLike]:
    k, failures = _counts(sampler), _counts(sampler)
    return ([k, k + failures, p] for p in _chances_for(sampler, k, failures))


def _nbinom_searches(sampler: Sampler) -> Iterator[ArrayLike]:
    k, n = _counts(sampler), sampler.one_of(shapes(sampler), shapes(sampler), _counts(sampler))
    return ([k, n, p] for p in _chances_for(sampler, n, k))


def _times_log_definition(logarithm: str, offset: int) -> Definition:
    """Of x log(offset + y). Nothing cancels, so float64 can screen it."""

    def zero_with_x(x: Numbers, y: Numbers, result: Numbers) -> Numbers:
        return np.where((x == 0) & (y == y), 0.0, result)

    def slope(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
        return zero_with_x(x, y, x / abs(y + offset))

    return Definition(
        lambda m, x, y: zero_with_x(x, y, x * getattr(m, logarithm)(y)),
        (lambda m, x, y: getattr(m, logarithm)(y), slope),
    )


DEFINITIONS = {
    "xlogy": _times_log_definition("log", 0),
    "xlog1py": _times_log_definition("log1p", 1),
    "betaln": Definition(
        _in_mpfr(lambda g, a, b: g.lngamma(a) + g.lngamma(b) - g.lngamma(a + b)),
        (
            _in_mpfr(lambda g, a, b: -_digamma_rise(g, a, b)),
            _in_mpfr(lambda g, a, b: -_digamma_rise(g, b, a)),
        ),
        domain=lambda a, b: (np.minimum(a, b) > 0) & np.isfinite(a + b),
        searches=lambda sampler: ([shapes(sampler), shapes(sampler)] for _ in range(2)),
        cost=_COST,
    ),
    "poisson_logpmf": Definition(
        _in_mpfr(_poisson),
        (None, _in_mpfr(lambda g, k, mu: _ratio(k, mu) - 1)),
        domain=lambda k, mu: _is_count(k) & (mu >= 0) & np.isfinite(mu),
        searches=_poisson_searches,
        cost=_COST,
    ),
    "binom_logpmf": Definition(
        _in_mpfr(_binom),
        (None, None, _in_mpfr(lambda g, k, n, p: _log_powers_slope(k, n - k, p))),
        domain=lambda k, n, p: _is_count(k) & _is_count(n) & (k <= n) & is_probability(p),
        searches=_binom_searches,
        cost=_COST,
    ),
    "nbinom_logpmf": Definition(
        _in_mpfr(_nbinom),
        (
            None,
            _in_mpfr(lambda g, k, n, p: _digamma_rise(g, n, k) + g.log(p)),
            _in_mpfr(lambda g, k, n, p: _log_powers_slope(n, k, p)),
        ),
        domain=lambda k, n, p: _is_count(k) & (n > 0) & (n <= MOST_COUNT) & is_probability(p),
        absolute=_beside_zero_in_n,
        searches=_nbinom_searches,
        cost=_COST,
    ),
}
