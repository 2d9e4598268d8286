"""Constants with which a float32 atan2 settles its hardest roundings."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Fit
from piecewise import interpolate


def tail(z: mpfr) -> mpfr:
    t = gmpy2.sqrt(z)
    return (gmpy2.atan(t) - t) / (t * z)


def definitions() -> Iterator[str]:
    yield emit.pair("kAtanOfHalf", gmpy2.atan(0.5), "atan(1/2)")
    yield emit.polynomial(
        "kAtanTailPrecise",
        Fit(*interpolate(tail, mpfr(2) ** -120, 1 / mpfr(9), 19)),
        "atan t = t + t^3 P(t^2) for |t| <= 1/3.",
    )
