"""Polynomials for the inverse sine and tangent, in z = t^2."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Fit, Function, fit


def over_argument(f: Function) -> Function:
    return lambda z: f(gmpy2.sqrt(z)) / gmpy2.sqrt(z)


def fit_tail(ratio: Function, reach: mpfr, terms: int) -> Fit:
    return fit(lambda z: (ratio(z) - 1) / z, 0, reach, terms, weight=lambda z: z / ratio(z))


def definitions() -> Iterator[str]:
    asin, atan = over_argument(gmpy2.asin), over_argument(gmpy2.atan)
    yield emit.polynomial("kAsinEstimate", fit(asin, 0, 0.25, 8), "asin t = t P(z) for |t| <= 1/2.")
    yield emit.polynomial(
        "kAsinTail", fit_tail(asin, mpfr(1) / 4, 13), "asin t = t + t z P(z) for |t| <= 1/2."
    )
    yield emit.polynomial("kAtanEstimate", fit(atan, 0, 1, 13), "atan t = t P(z) for |t| <= 1.")
    yield emit.polynomial(
        "kAtanTail", fit_tail(atan, mpfr(1) / 9, 10), "atan t = t + t z P(z) for |t| <= 1/3."
    )
    head = mpfr(gmpy2.atan(0.5), 48)
    yield emit.array(
        "kAtanHalfParts",
        [head, gmpy2.atan(0.5) - head],
        "atan(1/2). Adding its first part to a multiple of pi / 2 up to pi is exact.",
    )
