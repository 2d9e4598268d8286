"""Constants of the complementary error function, by way of erfcx(x) = e^(x^2) erfc(x)."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Fit, fit, fit_ratio
from piecewise import interpolate, pair_table

SHORT_LIMIT = 10.75
LIMIT = 28.5
SERIES_LIMIT = 0.5
POLE = 4


def erfcx(x: mpfr) -> mpfr:
    return gmpy2.exp(x * x) * gmpy2.erfc(x)


def definitions() -> Iterator[str]:
    yield emit.constant("kTwoOverSqrtPi", 2 / gmpy2.sqrt(gmpy2.const_pi()), "2 / sqrt(pi)")
    yield emit.constant("kErfcShortLimit", mpfr(SHORT_LIMIT), "x e^(-x^2) is zero in float32.")
    yield emit.constant("kErfcLimit", mpfr(LIMIT), "x e^(-x^2) is zero in float64.")
    numerator, denominator = fit_ratio(erfcx, 0, SHORT_LIMIT, (7, 8))
    yield emit.polynomial(
        "kErfcxNumerator", numerator, "erfcx(x) = P(x) / Q(x) for 0 <= x <= kErfcShortLimit: P."
    )
    yield emit.polynomial("kErfcxDenominator", denominator, "Q.")
    yield pair_table("kErfcxPieces", erfcx, 2, LIMIT, "erfcx(x) for 0 <= x <= kErfcLimit.")

    yield emit.constant("kErfSeriesLimit", mpfr(SERIES_LIMIT), "Where the two precise fits meet.")
    yield emit.polynomial(
        "kErfPrecise",
        fit(lambda s: gmpy2.erf(gmpy2.sqrt(s)) / gmpy2.sqrt(s), 0, SERIES_LIMIT**2, 13, bits=106),
        "erf(x) = x P(x^2) for |x| <= kErfSeriesLimit.",
    )
    yield emit.constant("kErfcxPole", mpfr(POLE), "c, below.")
    low, high = ((mpfr(x) - POLE) / (x + POLE) for x in (SERIES_LIMIT, SHORT_LIMIT))
    yield emit.polynomial(
        "kErfcxPrecise",
        Fit(*interpolate(lambda t: erfcx(POLE * (1 + t) / (1 - t)), low, high, 30)),
        "erfcx(x) = P((x - c) / (x + c)) for kErfSeriesLimit <= x <= kErfcShortLimit.",
    )
