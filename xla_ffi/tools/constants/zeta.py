"""Constants of the Hurwitz zeta function and polygamma."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit

CORRECTIONS = 14
FACTORIALS = 32


def bernoulli_over_factorial(j: int) -> mpfr:
    """B_2j / (2j)!, by Euler's formula for zeta(2j)."""
    return (-1) ** (j + 1) * 2 * gmpy2.zeta(2 * j) / (2 * gmpy2.const_pi()) ** (2 * j)


def definitions() -> Iterator[str]:
    corrections = [bernoulli_over_factorial(j) for j in range(1, CORRECTIONS + 1)]
    yield emit.array("kZetaCorrections", corrections, "B_2j / (2j)!, from j = 1.")
    factorials = [gmpy2.factorial(n) for n in range(FACTORIALS)]
    yield emit.array("kPolygammaFactorials", factorials, "n!, from n = 0.")
    yield emit.pair("kPolygammaInverseE", gmpy2.exp(-1), "1 / e")
