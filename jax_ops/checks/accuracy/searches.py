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
_MOST_THRESHOLDS = 64


def _regime(formula: Formula, format: Format, x: Floats) -> Integers:
    """A code that changes wherever the rounded function changes its character."""
    y = format.round(screen(formula, x[None]))
    size = np.abs(y)
    traits = [np.signbit(y) & (y == y), np.isnan(y), np.isinf(y), size < format.smallest_normal]
    traits += [y == x, size < 1, *(size == level for level in (0, 0.5, 1, 2))]
    return np.asarray((1 << np.arange(len(traits))) @ np.array(traits))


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


def _angles(s: Sampler) -> Floats:
    small_multiples = s.beside(np.rint(np.abs(s.log_uniform(0, 24))) * np.pi / 4)
    return s.signs() * s.one_of(s.among(near_multiples_of_half_pi(s.format)), small_multiples)


def _between_poles(s: Sampler) -> Floats:
    """Where the gamma function's reflection cancels, and beside the poles themselves."""
    n, far = s.integers(2, 20), np.rint(np.abs(s.log_uniform(0, s.format.precision)))
    gammaln_zeros = s.signs() / np.cumprod(np.arange(1.0, 21))[n.astype(int) - 1] - n
    digamma_zeros = np.arctan2(np.pi, np.log(far + 0.5)) / np.pi - far
    return s.one_of(s.near(gammaln_zeros), s.near(digamma_zeros), s.near(-far), s.uniform(-20, 0))


def _powers_of_two(s: Sampler) -> Floats:
    return np.exp2(s.integers(s.format.min_exponent, s.format.max_exponent - 1))


def _result_exponents(s: Sampler) -> Floats:
    """Base-2 logarithms spread over the format's range, and crowded at its ends."""
    low, high = s.format.min_exponent, s.format.max_exponent
    underflow = s.uniform(low - 2, low + s.format.precision + 1)
    return s.one_of(s.uniform(low, high), underflow, s.uniform(high - 1, high + 0.1))


def _unary(s: Sampler, name: str, formula: Formula) -> Batches:
    landmarks = np.append(thresholds(formula, s.format), [-1, 0, 1])
    yield [s.format.step(landmarks[:, None], np.arange(-3, 4)).ravel()]
    yield [s.near(s.among(landmarks))]
    # Where reductions switch from one interval to the next.
    binades = s.signs() * s.one_of(_powers_of_two(s), np.exp2(s.integers(-12, 12) / 2))
    steps = s.integers(-2200, 2200) * s.among([1 / 2, 1 / 64, np.log(2) / 2, np.log(2) / 64])
    yield [s.beside(s.one_of(binades, steps))]
    # Exact cases: squares, cubes, powers of ten and small integers.
    roots = s.integers(1, 2 ** (s.format.precision // 3)) * np.exp2(s.integers(-40, 40))
    yield [s.signs() * s.one_of(roots**2, roots**3, s.short())]
    yield [np.concatenate([np.arange(-30.0, 31.0), [float(10**n) for n in range(23)]])]
    if name in _PERIODIC:
        yield [near_multiples_of_half_pi(s.format)]
        yield [_angles(s)]
    if name in _WITH_NEGATIVE_POLES:
        yield [_between_poles(s)]


def _pairs(s: Sampler) -> Batches:
    x = s.one_of(s.any_bits(), s.moderate(), s.extreme())
    yield [x, s.signs() * s.near(x)]
    yield [x, x * s.log_uniform(-s.format.precision - 3, s.format.precision + 3)]
    yield [s.short(), s.short()]
    # Products and quotients that underflow or overflow.
    result = np.exp2(_result_exponents(s))
    yield [x, s.one_of(result / x, x / result)]


def _pow(s: Sampler) -> Batches:
    for base in (np.abs(s.one_of(s.any_bits(), s.moderate())), s.near(np.ones(s.count))):
        yield [base, _result_exponents(s) / np.log2(base)]
    base = s.format.round(s.uniform(0.5, 2))
    yield [base, _result_exponents(s) / np.log2(base)]
    yield [-base, np.rint(_result_exponents(s) / np.log2(base))]
    # Exact cases and ties: (r^(2^k))^(n / 2^k), and powers of two.
    root, degree = s.integers(1, 40) * np.exp2(s.integers(-6, 6)), np.exp2(s.integers(0, 3))
    yield [s.signs() * root**degree, s.integers(-4, 36) / degree]
    yield [s.among([-2, 0.5, 2, 4, 10]), np.rint(_result_exponents(s)) / s.among([1, 2, 32])]


def _hypot(s: Sampler) -> Batches:
    limit = 2 ** ((s.format.precision + 1) // 2)
    m, n = s.integers(1, limit), s.integers(1, limit)
    scale = s.one_of(np.ones(s.count), _powers_of_two(s))
    yield [(m * m - n * n) * scale, 2 * m * n * scale]


def _near_multiples(s: Sampler) -> Batches:
    divisor = s.format.round(s.one_of(s.moderate(), s.short(), s.extreme()))
    yield [s.beside(divisor * np.rint(s.log_uniform(0, s.format.precision + 3))), divisor]


def _logaddexp(s: Sampler) -> Batches:
    x = -np.abs(s.moderate())
    yield [x, s.near(np.log(-np.expm1(x)))]
    x = s.one_of(s.moderate(), s.extreme())
    yield [x, x + np.log(2) * _result_exponents(s)]


def _fma(s: Sampler) -> Batches:
    x, y = s.moderate(), s.one_of(s.moderate(), s.any_bits())
    yield [x, y, s.near(-x * y)]
    # A product on a tie, which an addend far below the last place must break.
    x, y = s.format.round(s.short()), s.format.round(s.short())
    yield [x, y, x * y * s.log_uniform(-4 * s.format.precision, 0)]
    # A product just off half an ULP of the addend, where rounding twice goes wrong.
    z, offset = s.moderate(), s.integers(1, 8) * 2.0 ** (1 - s.format.precision)
    yield [1 + offset, s.signs() * np.ldexp(1 - offset, s.format.ulp_exponent(z) - 1), z]


def _clip(s: Sampler) -> Batches:
    yield [s.integers(-2, 2) for _ in range(3)]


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


def real_searches(s: Sampler, name: str, arity: int, formula: Formula) -> Batches:
    """Batches for a real op; `formula` is the value or the derivative being measured."""
    if arity == 1:
        yield from _unary(s, name, formula)
    if arity == 2:
        yield from _pairs(s)
    if name in _OWN_SEARCHES:
        yield from _OWN_SEARCHES[name](s)


def _either_order(s: Sampler, x: Floats, y: Floats) -> list[Floats]:
    swap = s.signs() < 0
    return [np.where(swap, y, x), np.where(swap, x, y)]


def _on_unit_circle(s: Sampler) -> tuple[Floats, Floats]:
    x = s.format.round(s.one_of(s.uniform(-1, 1), s.near(s.signs())))
    return x, s.signs() * s.beside(np.sqrt(np.abs((1 - x) * (1 + x))))


def _complex_unary(s: Sampler, name: str) -> Batches:
    x = s.one_of(s.any_bits(), s.moderate(), s.extreme())
    yield [x, s.signs() * s.near(x)]
    # On and beside the axes, where the cuts lie.
    off_axis = s.one_of(s.extreme(), s.any_bits(), 0 * s.signs())
    yield _either_order(s, s.one_of(s.moderate(), s.near(s.signs())), off_axis)
    if name == "log":
        yield _either_order(s, *_on_unit_circle(s))
    elif name == "log1p":
        x, y = _on_unit_circle(s)
        yield [x - 1, y]
        y = s.log_uniform(s.format.min_exponent / 2, 0)
        yield [s.beside(-y * y / (1 + np.sqrt(1 - y * y))), y]
    elif name in (*_PERIODIC, "exp", "expm1", "sinh", "cosh", "tanh"):
        # A tiny sine can bring an exponential that overflows back into range.
        growth = s.signs() * np.log(2) * _result_exponents(s) * s.among([0.5, 1, 1, 2])
        for size in (growth, s.one_of(s.moderate(), s.extreme())):
            angle = s.one_of(_angles(s), s.moderate(), s.extreme())
            yield [angle, size] if name in _PERIODIC else [size, angle]
        if name == "expm1":
            y = s.moderate()
            yield [s.beside(-np.log(np.abs(np.cos(y)))), y]


def _complex_binary(s: Sampler, name: str) -> Batches:
    if name == "pow":
        for x, y in ((s.mixed(), s.mixed()), (s.moderate(), s.moderate()), _on_unit_circle(s)):
            w = (np.log(2) * _result_exponents(s) + 1j * s.moderate()) / np.log(x + 1j * y)
            yield [x, y, w.real, w.imag]
            w = (s.moderate() + 1j * s.log_uniform(6, s.format.precision + 11)) / np.log(x + 1j * y)
            yield [x, y, w.real, w.imag]
        yield [s.short(), s.short(), s.integers(-16, 16) / 2, np.zeros(s.count)]
        return
    x, y = s.moderate(), s.moderate()
    yield [x, y, *_either_order(s, s.signs() * s.near(x), s.signs() * s.near(y))]
    scale, other_scale = (s.one_of(_powers_of_two(s), s.extreme()) for _ in range(2))
    yield [s.uniform(-1, 1) * size for size in (scale, scale, other_scale, other_scale)]


def complex_searches(s: Sampler, name: str, arity: int) -> Batches:
    """Batches for an op on complex operands."""
    return _complex_unary(s, name) if arity == 1 else _complex_binary(s, name)
