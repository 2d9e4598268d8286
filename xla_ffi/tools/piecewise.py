"""Tables with a polynomial in each row, for math/common/piecewise.h."""

from collections.abc import Sequence

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Function

_PIECES_PER_BINADE = 16
_BINADES = 4
_TERMS = 10


def interpolate(
    target: Function, low: mpfr, high: mpfr, terms: int, origin: mpfr | int = 0
) -> tuple[list[mpfr], mpfr]:
    """Coefficients in powers of x - origin, and their worst relative error between the nodes.

    The nodes are Chebyshev's, stretched to take in both ends. That is within a bit of the best fit,
    far quicker to find, and exact at `low`.
    """

    def point(position: float) -> mpfr:
        angle = gmpy2.const_pi() / terms
        share = gmpy2.cos(angle * (position + 0.5)) / gmpy2.cos(angle / 2)
        return low + (high - low) * (1 - share) / 2

    nodes = [point(i) for i in range(terms)]
    differences = [target(x) for x in nodes]
    for order in range(1, terms):
        for i in reversed(range(order, terms)):
            differences[i] = (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order])
    coefficients: list[mpfr] = []
    for node, difference in zip(reversed(nodes), reversed(differences), strict=True):
        shifted = zip([difference, *coefficients], [*coefficients, 0], strict=True)
        coefficients = [lower - (node - origin) * same for lower, same in shifted]

    def error_at(x: mpfr) -> mpfr:
        return abs(sum(c * (x - origin) ** k for k, c in enumerate(coefficients)) / target(x) - 1)

    return coefficients, max(error_at(point(i + 0.5)) for i in (0, terms // 2 - 1, terms - 2))


def estimate_table(
    name: str, target: Function, pieces: Sequence[tuple[mpfr, mpfr]], terms: int, comment: str
) -> str:
    """Row i holds a polynomial in x itself for the interval pieces[i]."""
    rows, errors = zip(*(interpolate(target, *piece, terms) for piece in pieces), strict=True)
    return emit.table(name, rows, emit.with_error(comment, max(errors)))


def pair_table(name: str, target: Function, offset: float, limit: float, comment: str) -> str:
    """A table for `piecewise`, on 0 <= x <= limit. The rows past the limit are zero."""
    count = _BINADES * _PIECES_PER_BINADE

    def centre(piece: int) -> mpfr:
        binade, step = divmod(piece, _PIECES_PER_BINADE)
        return offset * (mpfr(2) ** binade * (1 + mpfr(step) / _PIECES_PER_BINADE) - 1)

    assert limit <= centre(count - 1)
    first_row = (1023 + int(gmpy2.log2(offset))) * _PIECES_PER_BINADE
    rows, errors = [[mpfr(0)] * (_TERMS + 2)] * count, []
    for piece in range(count):
        low = max((centre(piece - 1) + centre(piece)) / 2, mpfr(0))
        high = (centre(piece) + centre(piece + 1)) / 2
        if low <= limit:
            (c0, c1, *rest), error = interpolate(target, low, high, _TERMS, centre(piece))
            rows[(first_row + piece) % count] = [*emit.split(c0), *emit.split(c1), *rest]
            errors.append(error)
    return "\n".join(
        [
            emit.table(name, rows, emit.with_error(comment, max(errors))),
            f"inline constexpr double {name}Offset = {offset};",
        ]
    )
