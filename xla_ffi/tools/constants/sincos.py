"""Polynomials for the sine and cosine, in z = r^2."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit


def sinc(z: mpfr) -> mpfr:
    return gmpy2.sin(gmpy2.sqrt(z)) / gmpy2.sqrt(z)


def cos(z: mpfr) -> mpfr:
    return gmpy2.cos(gmpy2.sqrt(z))


def definitions() -> Iterator[str]:
    reach = (gmpy2.const_pi() / 4 * 1.001) ** 2
    sin_form = "sin r = r P(z) for |r| <= pi / 4."
    cos_form = "cos r = P(z) for |r| <= pi / 4."
    yield emit.polynomial("kSinEstimate", fit(sinc, 0, reach, 5), sin_form)
    yield emit.polynomial("kCosEstimate", fit(cos, 0, reach, 6), cos_form)
    yield emit.polynomial(
        "kSinHalfTurnEstimate", fit(sinc, 0, 4 * reach, 6), "sin r = r P(z) for |r| <= pi / 2."
    )
    yield emit.polynomial(
        "kSinTail",
        fit(lambda z: (sinc(z) - 1) / z, 0, reach, 6, weight=lambda z: z / sinc(z)),
        "sin r = r + r z P(z) for |r| <= pi / 4.",
    )
    yield emit.polynomial(
        "kCosTail",
        fit(lambda z: (cos(z) - 1 + z / 2) / z**2, 0, reach, 6, weight=lambda z: z**2 / cos(z)),
        "cos r = 1 - z / 2 + z^2 P(z) for |r| <= pi / 4.",
    )
    yield emit.polynomial("kSinPrecise", fit(sinc, 0, reach, 11, bits=106), sin_form)
    yield emit.polynomial("kCosPrecise", fit(cos, 0, reach, 11, bits=106), cos_form)
