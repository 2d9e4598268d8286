"""Constants of the logarithms inside pow."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from constants.log import SHORT_BITS, series
from minimax import Fit, fit
from piecewise import interpolate

TINY = mpfr(2) ** -200  # Stands for 0, where a target is 0 / 0.
ROWS = 128
FIRST_HALVED_ROW = 53  # The rows from here on stand for mantissas under 1.


def interval(row: int) -> tuple[mpfr, mpfr]:
    """The mantissas whose leading fraction bits round to `row`."""
    low, high = (1 + mpfr(row + side) / ROWS for side in (-0.5, 0.5))
    if row >= FIRST_HALVED_ROW:
        return low / 2, high / 2
    return (low if row else (low + 1) / 2), high


def multiplier(row: int) -> mpfr:
    """Near the inverse of the row's mantissas. It is 1 where that avoids cancellation."""
    return mpfr(1) if row == ROWS - 1 else mpfr(2 / sum(interval(row)), 8)


def table_row(row: int) -> list[mpfr]:
    logarithm = gmpy2.log(1 / multiplier(row))
    short = gmpy2.rint(logarithm * 2**SHORT_BITS) / 2**SHORT_BITS
    return [multiplier(row), short, logarithm - short, mpfr(0)]


def tail(r: mpfr) -> mpfr:
    return (gmpy2.log1p(r) - r + r**2 / 2) / r**3


def exp2_tail(r: mpfr) -> mpfr:
    return (gmpy2.exp2(r) - 1) / r


def definitions() -> Iterator[str]:
    reach = max(abs(end * multiplier(row) - 1) for row in range(ROWS) for end in interval(row))
    assert reach < 2**-7, "r must fit in a double"
    yield emit.constant(
        "kPowLeastMantissa", interval(FIRST_HALVED_ROW)[0], "Where the table's range starts."
    )
    yield emit.table(
        "kPowLogTable",
        [table_row(row) for row in range(ROWS)],
        "c of 8 bits; -ln c, to the last place of kLn2Short; the rest of -ln c; padding.",
    )
    yield emit.polynomial(
        "kPowLogTail",
        fit(tail, -reach, reach, 6, weight=lambda r: r**2),
        f"ln(1 + r) = r - r^2 / 2 + r^3 P(r) for |r| <= {float(reach):.4f}.",
    )
    yield emit.polynomial(
        "kPowLog2Short",
        fit(lambda s2: series(s2) / gmpy2.const_log2(), 0, (3 - gmpy2.sqrt(8)) ** 2 * 1.0001, 6),
        "2 atanh(s) / ln 2 = s P(s^2) for |s| <= 3 - sqrt(8).",
    )
    yield emit.polynomial(
        "kPowLog2Precise",
        Fit(*interpolate(lambda s2: series(s2) / gmpy2.const_log2(), TINY, mpfr(0.0295), 15)),
        "The same P.",
    )
    yield emit.polynomial(
        "kPowExp2Tail",
        fit(exp2_tail, -0.5, 0.5, 8, weight=lambda r: r / gmpy2.exp2(r)),
        "2^r = 1 + r P(r) for |r| <= 1/2.",
    )
    yield emit.polynomial(
        "kPowExp2Precise", Fit(*interpolate(exp2_tail, mpfr(-0.5), mpfr(0.501), 19)), "The same P."
    )
