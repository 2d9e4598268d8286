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


def float32_atan_definitions() -> Iterator[str]:
    # Each entry stands at the biased exponent of its binade, modulo 8.
    exponents = sorted(range(-4, 4), key=lambda exponent: (exponent + 127) % 8)
    pivots = [mpfr(0 if e in (-4, 3) else 1.5 * 2 ** min(e, -1 - e)) for e in exponents]
    angles = [
        gmpy2.atan(pivot) - (gmpy2.const_pi() / 2 if e >= 0 else 0)
        for e, pivot in zip(exponents, pivots, strict=True)
    ]
    yield emit.float32_array(
        "kAtanPivots",
        pivots,
        "By binade of x: the middle of min(x, 1 / x), or 0 where that is under 1/8.",
    )
    yield emit.float32_array("kAtanPivotAngles", angles, "atan(pivot), less pi / 2 where x >= 1.")
    yield emit.float32_array(
        "kAtanPivotAnglesLow", [angle - mpfr(angle, 24) for angle in angles], "What those miss."
    )
    atan = over_argument(gmpy2.atan)
    yield emit.polynomial(
        "kAtanShortTail",
        fit(lambda z: (atan(z) - 1) / z, 0, 1 / 30, 4, bits=24),
        "atan t = t + t z P(z) for z <= 1/30, in float32.",
    )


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
    yield from float32_atan_definitions()
