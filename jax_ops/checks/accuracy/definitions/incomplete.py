"""The incomplete gamma and beta functions, by the classical continued fractions in MPFR.

These are DLMF 8.9.1, 8.9.2 and 8.17.22 as they stand, summed for as long as they need.
A derivative in a shape is a central difference.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jax_ops.checks.accuracy.definitions import counts
from jax_ops.checks.accuracy.definitions.definition import Definition, Formula

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from jax_ops.checks.accuracy.sampling import Sampler

_COST = 30
# Rounding may cost this many of the working bits: the exponents reach 2^34, and 1 - x loses 2^24.
_GUARD_BITS = 50
_VALUE_BITS, _STEP_BITS = 70, 48

# Takes gmpy2, whether to take the upper tail, and the operands.
_Tail = Callable[..., Any]


def _fraction(g: Any, first: Any, steps: Iterable[tuple[Any, Any]]) -> Any:
    """1 / (first + a1 / (b1 + a2 / (b2 + ...))), by the recurrence of its convergents."""
    tolerance = g.exp2(_GUARD_BITS - g.get_context().precision)
    earlier_p, p, earlier_q, q, value = 0, 1, 1, first, 0
    for count, (numerator, denominator) in enumerate(steps):
        earlier_p, p = p, denominator * p + numerator * earlier_p
        earlier_q, q = q, denominator * q + numerator * earlier_q
        if count % 8 == 7:
            earlier, value = value, p / q
            if not abs(value - earlier) > tolerance * abs(value):
                break
    return value


def _gamma_power(g: Any, a: Any, x: Any) -> Any:
    return g.exp(a * g.log(x) - x - g.lngamma(a))


def _gamma_tail(g: Any, is_upper: bool, a: Any, x: Any) -> Any:
    def lower_steps() -> Iterator[tuple[Any, Any]]:
        for n in itertools.count():
            yield from ((-(a + n) * x, a + 2 * n + 1), ((n + 1) * x, a + 2 * n + 2))

    def upper_steps() -> Iterator[tuple[Any, Any]]:
        for n in itertools.count(1):
            yield from ((n - a, 1), (n, x))

    fraction = _fraction(g, x, upper_steps()) if is_upper else _fraction(g, a, lower_steps())
    return _gamma_power(g, a, x) * fraction


def _beta_power(g: Any, a: Any, b: Any, x: Any) -> Any:
    log_beta = g.lngamma(a) + g.lngamma(b) - g.lngamma(a + b)
    return g.exp(a * g.log(x) + b * g.log1p(-x) - log_beta)


def _beta_tail(g: Any, is_upper: bool, a: Any, b: Any, x: Any) -> Any:
    power = _beta_power(g, a, b, x)
    if is_upper:
        a, b, x = b, a, 1 - x

    def steps() -> Iterator[tuple[Any, Any]]:
        for m in itertools.count():
            yield -(a + m) * (a + b + m) * x, a + (2 * m + 1)
            yield (m + 1) * (b - (m + 1)) * x, a + (2 * m + 2)

    return power * _fraction(g, a, steps())


def _gamma_side(a: Any, x: Any) -> bool:
    return bool(x > a + 1)


def _beta_side(a: Any, b: Any, x: Any) -> bool:
    return bool(x * (a + b + 2) > a + 1)


def _cdf(
    tail: _Tail, side: Callable[..., bool], end: float, *, upper: bool = False
) -> list[Formula]:
    """The lower or `upper` tail of a distribution on (0, end), and its derivative in each shape.

    `side` says whether the upper tail has the quicker fraction.
    """

    def bits(wanted: int) -> Callable[..., int]:
        def for_operands(*operands: float) -> int:
            """A tail whose own shape is tiny may be as near to 1 as that shape is to 0."""
            own = [*operands[:-1], 1.0][side(*operands)]
            return wanted + _GUARD_BITS + counts.binades_from_one(min(own, 1))

        return for_operands

    def value(g: Any, *operands: Any) -> Any:
        if operands[-1] in (0, end):
            return int((operands[-1] == end) != upper)
        is_upper = side(*map(float, operands))
        direct = tail(g, is_upper, *operands)
        return direct if is_upper == upper else 1 - direct

    def slope(position: int) -> Callable[..., Any]:
        def difference(g: Any, *operands: Any) -> Any:
            if operands[-1] in (0, end):
                return 0
            is_upper, step = side(*map(float, operands)), g.div_2exp(operands[position], _STEP_BITS)
            above, below = (
                tail(g, is_upper, *(x + shift * (k == position) for k, x in enumerate(operands)))
                for shift in (step, -step)
            )
            return (above - below if is_upper == upper else below - above) / (2 * step)

        return difference

    shapes = range(side.__code__.co_argcount - 1)
    slopes = [counts.pointwise(slope(k), bits(_VALUE_BITS + _STEP_BITS)) for k in shapes]
    return [counts.pointwise(value, bits(_VALUE_BITS)), *slopes]


def _density_at_zero(g: Any, a: Any, if_flat: Any) -> Any:
    return if_flat if a == 1 else 0 if a > 1 else g.inf()


def _gamma_density(g: Any, a: Any, x: Any) -> Any:
    if x == 0:
        return _density_at_zero(g, a, 1)
    return _gamma_power(g, a, x) / x if g.is_finite(x) else 0


def _beta_density(g: Any, a: Any, b: Any, x: Any) -> Any:
    if x in (0, 1):
        return _density_at_zero(g, b, a) if x else _density_at_zero(g, a, b)
    return _beta_power(g, a, b, x) / (x * (1 - x))


def _gamma_searches(sampler: Sampler) -> Iterator[ArrayLike]:
    """Both sides of each border between methods, the centre, and tails down to underflow."""
    a = counts.shapes(sampler)
    yield [a, np.abs(a + counts.deviations(sampler) * np.sqrt(a))]
    yield [a, a * 2 ** sampler.uniform(-3, 3)]
    yield [a, sampler.one_of(sampler.uniform(0, 750), counts.sizes(sampler, -1074, 2))]
    yield [sampler.one_of(a, sampler.uniform(0, 3)), sampler.uniform(0, 3)]
    a = sampler.uniform(170, 230)
    yield [a, a + sampler.uniform(-3.5, 3.5) * np.sqrt(a)]


def _beta_searches(sampler: Sampler) -> Iterator[ArrayLike]:
    def around_mean(a: Any, b: Any, deviations: Any) -> ArrayLike:
        return [a, b, (a + deviations * np.sqrt(a * b / (a + b))) / (a + b)]

    a, b = counts.shapes(sampler), counts.shapes(sampler)
    yield around_mean(a, b, counts.deviations(sampler))
    yield around_mean(a, b, sampler.uniform(-1, 1))
    yield [a, b, counts.chances(sampler)]
    x = sampler.one_of(sampler.uniform(0, 3), sampler.uniform(0, 750)) / (b + 3)
    yield [a, b, x]
    yield [b, a, 1 - x]
    border = sampler.uniform(170, 230)
    yield around_mean(border, sampler.one_of(border[::-1], b + 170), sampler.uniform(-3.5, 3.5))


def _gamma_definition(*, upper: bool) -> Definition:
    value, in_a = _cdf(_gamma_tail, _gamma_side, np.inf, upper=upper)
    density = counts.pointwise(_gamma_density, lambda *_: 128)
    return Definition(
        value,
        (in_a, (lambda m, a, x: -density(m, a, x)) if upper else density),
        domain=lambda a, x: counts.is_shape(a) & (x >= 0),
        searches=_gamma_searches,
        cost=_COST,
    )


_beta_value, *_beta_slopes = _cdf(_beta_tail, _beta_side, 1)

DEFINITIONS = {
    "gammainc": _gamma_definition(upper=False),
    "gammaincc": _gamma_definition(upper=True),
    "betainc": Definition(
        _beta_value,
        (*_beta_slopes, counts.pointwise(_beta_density, lambda *_: 128)),
        domain=lambda a, b, x: counts.is_shape(a) & counts.is_shape(b) & counts.is_probability(x),
        searches=_beta_searches,
        cost=_COST,
    ),
}
