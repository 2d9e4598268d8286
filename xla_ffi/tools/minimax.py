"""Near-best polynomial approximation by Remez exchange, in MPFR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import mul

import gmpy2
from gmpy2 import mpfr

Function = Callable[[mpfr], mpfr]

_GRID_POINTS_PER_TERM = 40
_MAX_EXCHANGES = 30
_RATIO_GRID_POINTS_PER_TERM = 20
_LAWSON_ROUNDS = 24
_SETTLING_ROUNDS = 3  # Until q is about right, the errors say little.


@dataclass(frozen=True)
class Fit:
    """Coefficients in order of rising degree, already rounded, and their worst weighted error."""

    coefficients: list[mpfr]
    error: mpfr


def fit(
    target: Function,
    low: float | mpfr,
    high: float | mpfr,
    terms: int,
    *,
    weight: Function | None = None,
    bits: int = 53,
    points_per_term: int = _GRID_POINTS_PER_TERM,
) -> Fit:
    """Minimises max |weight(x) (target(x) - p(x))| on [low, high]; by default, the relative error.

    Each coefficient is rounded to `bits` in turn and the later ones are fitted again, so that they
    absorb its rounding error. The grid avoids both ends and the middle, where a target may be 0/0.
    """
    count = points_per_term * (terms + 1)
    middle, radius = (mpfr(high) + low) / 2, (mpfr(high) - low) / 2
    grid = [middle - radius * gmpy2.cos(gmpy2.const_pi() * (i + 0.5) / count) for i in range(count)]
    residuals = [target(x) for x in grid]
    weights = [abs(weight(x) if weight else 1 / y) for x, y in zip(grid, residuals, strict=True)]
    coefficients = []
    for degree in range(terms):
        # What is left to fit is x^degree q(x), for a polynomial q.
        powers = [x**degree for x in grid]
        q = _remez(
            grid,
            [r / power for r, power in zip(residuals, powers, strict=True)],
            [w * abs(power) for w, power in zip(weights, powers, strict=True)],
            terms - degree,
        )
        coefficients.append(mpfr(q[0], bits))
        residuals = [r - coefficients[-1] * p for r, p in zip(residuals, powers, strict=True)]
    return Fit(coefficients, max(abs(r * w) for r, w in zip(residuals, weights, strict=True)))


def fit_ratio(
    target: Function,
    low: float | mpfr,
    high: float | mpfr,
    terms: tuple[int, int],
    *,
    weight: Function | None = None,
    rounds: int = _LAWSON_ROUNDS,
    points_per_term: int = _RATIO_GRID_POINTS_PER_TERM,
) -> tuple[Fit, Fit]:
    """Like `fit`, for p(x) / q(x) with q(0) = 1 and these numbers of terms.

    Lawson's method, which needs no first guess: least squares on p - target q, reweighted by the
    errors of the round before.
    """
    count = points_per_term * sum(terms)
    middle, radius = (mpfr(high) + low) / 2, (mpfr(high) - low) / 2
    grid = [middle - radius * gmpy2.cos(gmpy2.const_pi() * (i + 0.5) / count) for i in range(count)]
    values = [target(x) for x in grid]
    weights = [abs(weight(x) if weight else 1 / y) for x, y in zip(grid, values, strict=True)]
    equations = [
        [w * x**k for k in range(terms[0])] + [-w * y * x**k for k in range(1, terms[1])] + [w * y]
        for x, y, w in zip(grid, values, weights, strict=True)
    ]
    columns = list(zip(*equations, strict=True))
    emphasis, q = [mpfr(1)] * count, [mpfr(1)]
    for round_number in range(rounds):
        scales = [e / evaluate(q, x) ** 2 for e, x in zip(emphasis, grid, strict=True)]
        scaled = [list(map(mul, scales, column)) for column in columns[:-1]]
        solution = _solve([[sum(map(mul, a, b)) for b in columns] for a in scaled])
        rounded = [mpfr(c, 53) for c in solution]
        p, q = rounded[: terms[0]], [mpfr(1, 53), *rounded[terms[0] :]]
        errors = [
            abs(w * (y - evaluate(p, x) / evaluate(q, x)))
            for x, y, w in zip(grid, values, weights, strict=True)
        ]
        if round_number >= _SETTLING_ROUNDS:
            emphasis = list(map(mul, emphasis, errors))
    return Fit(p, max(errors)), Fit(q, max(errors))


def _remez(grid: list[mpfr], values: list[mpfr], weights: list[mpfr], terms: int) -> list[mpfr]:
    nodes = [(2 * i + 1) * len(grid) // (2 * terms + 2) for i in range(terms + 1)]
    best = Fit([], gmpy2.inf())
    for _ in range(_MAX_EXCHANGES):
        rows = [
            [grid[n] ** k for k in range(terms)] + [(-1) ** i / weights[n], values[n]]
            for i, n in enumerate(nodes)
        ]
        *coefficients, _level = _solve(rows)
        errors = [
            w * (y - evaluate(coefficients, x))
            for x, y, w in zip(grid, values, weights, strict=True)
        ]
        best = min(best, Fit(coefficients, max(map(abs, errors))), key=lambda fit: fit.error)
        peaks = _alternating_peaks(errors, terms + 1)
        if peaks == nodes or len(peaks) <= terms:
            break
        nodes = peaks
    return best.coefficients


def _alternating_peaks(errors: list[mpfr], wanted: int) -> list[int]:
    """The index of the largest error in each run of one sign, less the smallest of those."""
    peaks = [0]
    for index, error in enumerate(errors):
        if (error < 0) != (errors[peaks[-1]] < 0):
            peaks.append(index)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = index
    while len(peaks) > wanted:
        sizes = [abs(errors[peak]) for peak in peaks]
        least, last = sizes.index(min(sizes)), len(peaks) - 1
        if least in (0, last) or len(peaks) == wanted + 1:
            del peaks[0 if sizes[0] < sizes[last] else last]
        else:  # Inner peaks go in twos, so that the signs still alternate.
            first = least - 1 if sizes[least - 1] < sizes[least + 1] else least
            del peaks[first : first + 2]
    return peaks


def evaluate(coefficients: Sequence[mpfr], x: mpfr) -> mpfr:
    total = mpfr(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _solve(rows: list[list[mpfr]]) -> list[mpfr]:
    """Gauss-Jordan elimination of an augmented matrix."""
    for column in range(len(rows)):
        magnitudes = [abs(row[column]) for row in rows[column:]]
        pivot = rows.pop(column + magnitudes.index(max(magnitudes)))
        pivot = [entry / pivot[column] for entry in pivot]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows.insert(column, pivot)
    return [row[-1] for row in rows]
