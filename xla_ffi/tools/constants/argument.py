"""The argument of a complex number, to more bits than a float64 holds."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit

PIVOTS = 64


def tail(z: mpfr) -> mpfr:
    return (gmpy2.atan(gmpy2.sqrt(z)) / gmpy2.sqrt(z) - 1) / z


def definitions() -> Iterator[str]:
    rows = [emit.split(gmpy2.atan(mpfr(j) / PIVOTS)) for j in range(PIVOTS)]
    yield emit.table("kPivotAngles", rows, f"Row j sums to atan(j / {PIVOTS}).")
    yield emit.polynomial(
        "kPivotAngleTail",
        fit(tail, 0, (mpfr(0.51) / PIVOTS) ** 2, 4, weight=lambda z: z),
        f"atan t = t + t^3 P(t^2) for |t| <= 0.51 / {PIVOTS}.",
    )
