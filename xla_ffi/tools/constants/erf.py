"""Tables of the error function."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from piecewise import pair_table

ROWS = 512
STEP = mpfr(4) / ROWS
LIMIT = 6


def float32_pair(value: mpfr) -> list[mpfr]:
    head = mpfr(value, 24)
    return [head, mpfr(value - head, 24)]


def node(x: mpfr) -> list[mpfr]:
    slope = 2 / gmpy2.sqrt(gmpy2.const_pi()) * gmpy2.exp(-x * x)
    return [*float32_pair(gmpy2.erf(x)), *float32_pair(slope)]


def definitions() -> Iterator[str]:
    yield emit.constant("kErfShortLimit", (ROWS - 1) * STEP, "erf is 1 in float32.")
    yield emit.constant("kErfLimit", mpfr(LIMIT), "erf is 1 in float64.")
    yield emit.constant("kErfNodeStep", STEP, "h, below.")
    yield emit.table(
        "kErfNodes",
        [node(i * STEP) for i in range(ROWS)],
        "Row i: erf(i h) and erf'(i h), each as a pair.",
        element="float",
    )
    yield pair_table("kErfPieces", gmpy2.erf, 0.5, LIMIT, "erf(x) for 0 <= x <= kErfLimit.")
