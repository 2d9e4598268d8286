"""Inputs aimed at where implementations go wrong: thresholds, zeros, poles and exact cases."""

import functools
from collections.abc import Callable, Iterator

import gmpy2
import numpy as np
from numpy.typing import ArrayLike

from jax_ops.checks.accuracy.arithmetic import precision
from jax_ops.checks.accuracy.definitions import Formula
from jax_ops.checks.accuracy.formats import Floats, Format, Integers, format_of
from jax_ops.checks.accuracy.oracle import screen
from jax_ops.checks.accuracy.sampling import Sampler

Batches = Iterator[ArrayLike]
"""Each batch has one row per operand, or two for a complex operand."""

_PERIODIC = ("sin", "cos", "tan")
_WITH_NEGATIVE_POLES = ("gammaln", "digamma")
_INVERSES = ("asin", "acos", "atan", "asinh", "acosh", "atanh")
_MOST_THRESHOLDS = 64


def _regime(formula: Formula, format: Format, x: Floats) -> Integers:
    """A code that changes wherever the rounded function changes its character."""
    y = format.round(screen(formula, x[None]))
    size = np.abs(y)
    traits = [np.signbit(y) & (y == y), np.isnan(y), np.isinf(y), size < format.smallest_normal]
    traits += [y == x, size < 1, *(size == level for level in (0, 0.5, 1, 2))]
    bit_values = 1 << np.arange(len(traits))  # The code has a bit for each trait.
    return np.asarray(bit_values @ np.array(traits))


def thresholds(formula: Formula, format: Format) -> Floats:
    """Where a unary function overflows, underflows, saturates, changes sign or leaves its domain.

    They are found by bisection, so that a new op needs no list of them.
    """
    top, wide = int(format.rank(format.largest)), format_of(np.dtype(np.float64))
    grid = format.from_bits(np.append(np.arange(0, top, 1 << (format.precision - 3)), top))
    grid = np.concatenate([-grid[::-1], grid])
    regime = _regime(formula, format, grid)
    changes = np.flatnonzero(regime[:-1] != regime[1:])
    # A periodic function changes everywhere; keep the changes nearest to |x| = 1.
    remoteness = np.abs(wide.rank(np.abs(grid[changes])) - wide.rank(1.0))
    changes = changes[np.argsort(remoteness, kind="stable")[:_MOST_THRESHOLDS]]
    # One cell of the grid can hold several changes, so close in from both of its ends.
    inside = np.concatenate([grid[changes], grid[changes + 1]])
    outside = np.concatenate([grid[changes + 1], grid[changes]])
    start = _regime(formula, format, inside)
    for _ in range(format.precision):
        middle = format.round(inside + (outside - inside) / 2)
        same = _regime(formula, format, middle) == start
        inside, outside = np.where(same, middle, inside), np.where(same, outside, middle)
    return np.unique(inside)


@functools.cache
def near_multiples_of_half_pi(format: Format) -> Floats:
    """For each exponent, the numbers that argument reduction cancels the most bits of.

    m * 2^e is nearest to a multiple of pi/2 when m is the denominator of a convergent of the
    continued fraction of 2^e / (pi/2).
    """
    fraction_bits = format.max_exponent + 4 * format.precision
    with precision(fraction_bits + 64):
        two_over_pi = int(gmpy2.mul_2exp(2 / gmpy2.const_pi(), fraction_bits))
    found = []
    for exponent in range(1 - format.precision, format.max_exponent - format.precision + 1):
        denominator = 1 << (fraction_bits - exponent)
        numerator = two_over_pi % denominator
        previous, current = 0, 1
        while numerator:
            term, rest = divmod(denominator, numerator)
            following = term * current + previous
            if following >> format.precision:
                break
            previous, current, denominator, numerator = current, following, numerator, rest
        found += [current * 2.0**exponent, previous * 2.0**exponent]
    return np.unique(found)


def _angles(draw: Sampler) -> Floats:
    small_multiples = draw.beside(np.rint(np.abs(draw.log_uniform(0, 24))) * np.pi / 4)
    return draw.signs() * draw.one_of(
        draw.among(near_multiples_of_half_pi(draw.format)), small_multiples
    )


def _between_poles(draw: Sampler) -> Floats:
    """Where the gamma function's reflection cancels, and beside the poles themselves."""
    n, far = draw.integers(2, 20), np.rint(np.abs(draw.log_uniform(0, draw.format.precision)))
    gammaln_zeros = draw.signs() / np.cumprod(np.arange(1.0, 21))[n.astype(int) - 1] - n
    digamma_zeros = np.arctan2(np.pi, np.log(far + 0.5)) / np.pi - far
    return draw.one_of(
        draw.near(gammaln_zeros), draw.near(digamma_zeros), draw.near(-far), draw.uniform(-20, 0)
    )


def _powers_of_two(draw: Sampler) -> Floats:
    return np.exp2(draw.integers(draw.format.min_exponent, draw.format.max_exponent - 1))


def _result_exponents(draw: Sampler) -> Floats:
    """Base-2 logarithms spread over the format's range, and crowded at its ends."""
    low, high = draw.format.min_exponent, draw.format.max_exponent
    underflow = draw.uniform(low - 2, low + draw.format.precision + 1)
    return draw.one_of(draw.uniform(low, high), underflow, draw.uniform(high - 1, high + 0.1))


def _unary(draw: Sampler, name: str, formula: Formula) -> Batches:
    landmarks = np.append(thresholds(formula, draw.format), [-1, 0, 1])
    yield [draw.format.step(landmarks[:, None], np.arange(-3, 4)).ravel()]
    yield [draw.near(draw.among(landmarks))]
    # Where reductions switch from one interval to the next.
    binades = draw.signs() * draw.one_of(_powers_of_two(draw), np.exp2(draw.integers(-12, 12) / 2))
    steps = draw.integers(-2200, 2200) * draw.among([1 / 2, 1 / 64, np.log(2) / 2, np.log(2) / 64])
    yield [draw.beside(draw.one_of(binades, steps))]
    # Exact cases: squares, cubes, powers of ten and small integers.
    roots = draw.integers(1, 2 ** (draw.format.precision // 3)) * np.exp2(draw.integers(-40, 40))
    yield [draw.signs() * draw.one_of(roots**2, roots**3, draw.short())]
    yield [np.concatenate([np.arange(-30.0, 31.0), [float(10**n) for n in range(23)]])]
    if name in _PERIODIC:
        yield [near_multiples_of_half_pi(draw.format)]
        yield [_angles(draw)]
    if name in _WITH_NEGATIVE_POLES:
        yield [_between_poles(draw)]


def _pairs(draw: Sampler) -> Batches:
    x = draw.one_of(draw.any_bits(), draw.moderate(), draw.extreme())
    yield [x, draw.signs() * draw.near(x)]
    yield [x, x * draw.log_uniform(-draw.format.precision - 3, draw.format.precision + 3)]
    yield [draw.short(), draw.short()]
    # Products and quotients that underflow or overflow.
    result = np.exp2(_result_exponents(draw))
    yield [x, draw.one_of(result / x, x / result)]


def _pow(draw: Sampler) -> Batches:
    for base in (
        np.abs(draw.one_of(draw.any_bits(), draw.moderate())),
        draw.near(np.ones(draw.count)),
    ):
        yield [base, _result_exponents(draw) / np.log2(base)]
    base = draw.format.round(draw.uniform(0.5, 2))
    yield [base, _result_exponents(draw) / np.log2(base)]
    yield [-base, np.rint(_result_exponents(draw) / np.log2(base))]
    # Exact cases and ties: (r^(2^k))^(n / 2^k), and powers of two.
    root, degree = (
        draw.integers(1, 40) * np.exp2(draw.integers(-6, 6)),
        np.exp2(draw.integers(0, 3)),
    )
    yield [draw.signs() * root**degree, draw.integers(-4, 36) / degree]
    yield [
        draw.among([-2, 0.5, 2, 4, 10]),
        np.rint(_result_exponents(draw)) / draw.among([1, 2, 32]),
    ]


def _hypot(draw: Sampler) -> Batches:
    limit = 2 ** ((draw.format.precision + 1) // 2)
    m, n = draw.integers(1, limit), draw.integers(1, limit)
    scale = draw.one_of(np.ones(draw.count), _powers_of_two(draw))
    yield [(m * m - n * n) * scale, 2 * m * n * scale]


def _near_multiples(draw: Sampler) -> Batches:
    divisor = draw.format.round(draw.one_of(draw.moderate(), draw.short(), draw.extreme()))
    yield [draw.beside(divisor * np.rint(draw.log_uniform(0, draw.format.precision + 3))), divisor]


def _logaddexp(draw: Sampler) -> Batches:
    x = -np.abs(draw.moderate())
    yield [x, draw.near(np.log(-np.expm1(x)))]
    x = draw.one_of(draw.moderate(), draw.extreme())
    yield [x, x + np.log(2) * _result_exponents(draw)]


def _fma(draw: Sampler) -> Batches:
    x, y = draw.moderate(), draw.one_of(draw.moderate(), draw.any_bits())
    yield [x, y, draw.near(-x * y)]
    # A product on a tie, which an addend far below the last place must break.
    x, y = draw.format.round(draw.short()), draw.format.round(draw.short())
    yield [x, y, x * y * draw.log_uniform(-4 * draw.format.precision, 0)]
    # A product just off half an ULP of the addend, where rounding twice goes wrong.
    z, offset = draw.moderate(), draw.integers(1, 8) * 2.0 ** (1 - draw.format.precision)
    yield [1 + offset, draw.signs() * np.ldexp(1 - offset, draw.format.ulp_exponent(z) - 1), z]


def _clip(draw: Sampler) -> Batches:
    yield [draw.integers(-2, 2) for _ in range(3)]


_OWN_SEARCHES: dict[str, Callable[[Sampler], Batches]] = {
    "pow": _pow,
    "hypot": _hypot,
    "fmod": _near_multiples,
    "remainder": _near_multiples,
    "floor_divide": _near_multiples,
    "logaddexp": _logaddexp,
    "fma": _fma,
    "clip": _clip,
}


def real_searches(draw: Sampler, name: str, arity: int, formula: Formula) -> Batches:
    """Batches for a real op; `formula` is the value or the derivative being measured."""
    if arity == 1:
        yield from _unary(draw, name, formula)
    if arity == 2:
        yield from _pairs(draw)
    if name in _OWN_SEARCHES:
        yield from _OWN_SEARCHES[name](draw)


def _either_order(draw: Sampler, x: Floats, y: Floats) -> list[Floats]:
    swap = draw.signs() < 0
    return [np.where(swap, y, x), np.where(swap, x, y)]


def _on_unit_circle(draw: Sampler) -> tuple[Floats, Floats]:
    x = draw.format.round(draw.one_of(draw.uniform(-1, 1), draw.near(draw.signs())))
    return x, draw.signs() * draw.beside(np.sqrt(np.abs((1 - x) * (1 + x))))


def _complex_unary(draw: Sampler, name: str) -> Batches:
    x = draw.one_of(draw.any_bits(), draw.moderate(), draw.extreme())
    yield [x, draw.signs() * draw.near(x)]
    # On and beside the axes, where the cuts lie.
    off_axis = draw.one_of(draw.extreme(), draw.any_bits(), 0 * draw.signs())
    yield _either_order(draw, draw.one_of(draw.moderate(), draw.near(draw.signs())), off_axis)
    if name == "log":
        yield _either_order(draw, *_on_unit_circle(draw))
    elif name in _INVERSES:
        yield _either_order(draw, *_on_unit_circle(draw))
        # Around the branch points, at every distance.
        distance = draw.one_of(draw.log_uniform(draw.format.min_exponent, 0), draw.moderate())
        along = draw.one_of(draw.signs(), draw.beside(draw.signs()), draw.near(draw.signs()))
        yield _either_order(draw, along, distance)
    elif name == "log1p":
        x, y = _on_unit_circle(draw)
        yield [x - 1, y]
        y = draw.log_uniform(draw.format.min_exponent / 2, 0)
        yield [draw.beside(-y * y / (1 + np.sqrt(1 - y * y))), y]
    elif name in (*_PERIODIC, "exp", "expm1", "sinh", "cosh", "tanh"):
        # A tiny sine can bring an exponential that overflows back into range.
        growth = draw.signs() * np.log(2) * _result_exponents(draw) * draw.among([0.5, 1, 1, 2])
        for size in (growth, draw.one_of(draw.moderate(), draw.extreme())):
            angle = draw.one_of(_angles(draw), draw.moderate(), draw.extreme())
            yield [angle, size] if name in _PERIODIC else [size, angle]
        if name == "expm1":
            y = draw.moderate()
            yield [draw.beside(-np.log(np.abs(np.cos(y)))), y]


def _complex_binary(draw: Sampler, name: str) -> Batches:
    if name == "pow":
        for x, y in (
            (draw.mixed(), draw.mixed()),
            (draw.moderate(), draw.moderate()),
            _on_unit_circle(draw),
        ):
            w = (np.log(2) * _result_exponents(draw) + 1j * draw.moderate()) / np.log(x + 1j * y)
            yield [x, y, w.real, w.imag]
            w = (draw.moderate() + 1j * draw.log_uniform(6, draw.format.precision + 11)) / np.log(
                x + 1j * y
            )
            yield [x, y, w.real, w.imag]
        yield [draw.short(), draw.short(), draw.integers(-16, 16) / 2, np.zeros(draw.count)]
        return
    x, y = draw.moderate(), draw.moderate()
    yield [x, y, *_either_order(draw, draw.signs() * draw.near(x), draw.signs() * draw.near(y))]
    scale, other_scale = (draw.one_of(_powers_of_two(draw), draw.extreme()) for _ in range(2))
    yield [draw.uniform(-1, 1) * size for size in (scale, scale, other_scale, other_scale)]


def complex_searches(draw: Sampler, name: str, arity: int) -> Batches:
    """Batches for an op on complex operands."""
    return _complex_unary(draw, name) if arity == 1 else _complex_binary(draw, name)
