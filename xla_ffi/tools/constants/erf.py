"""Tables of the error function."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from piecewise import estimate_table, pair_table

ROWS = 512
STEP = 4 / ROWS
LIMIT = 6


def erf_over_x(x: mpfr) -> mpfr:
    return gmpy2.erf(x) / x if x else 2 / gmpy2.sqrt(gmpy2.const_pi())


def definitions() -> Iterator[str]:
    yield emit.constant("kErfShortLimit", mpfr((ROWS - 1) * STEP), "erf is 1 in float32.")
    yield emit.constant("kErfLimit", mpfr(LIMIT), "erf is 1 in float64.")
    yield emit.constant("kErfEstimateStep", mpfr(STEP), "h, below.")
    pieces = [(mpfr(max(i - 0.5, 0) * STEP), mpfr((i + 0.5) * STEP)) for i in range(ROWS)]
    yield estimate_table("kErfEstimate", erf_over_x, pieces, 4, "Row i: erf(x) / x near x = i h.")
    yield pair_table("kErfPieces", gmpy2.erf, 0.5, LIMIT, "erf(x) for 0 <= x <= kErfLimit.")
