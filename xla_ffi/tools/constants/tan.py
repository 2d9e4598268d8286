"""Approximations of the tangent and its derivative for |r| <= pi / 4, in z = r^2."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit, fit_ratio


def tanc(z: mpfr) -> mpfr:
    return gmpy2.tan(gmpy2.sqrt(z)) / gmpy2.sqrt(z)


def sin_squared(z: mpfr) -> mpfr:
    return gmpy2.sin(gmpy2.sqrt(z)) ** 2


def definitions() -> Iterator[str]:
    reach = (gmpy2.const_pi() / 4 * 1.001) ** 2
    p, q = fit_ratio(tanc, 0, reach, (3, 3))
    yield emit.polynomial("kTanEstimateNumerator", p, "P in tan r = r P(z) / Q(z).")
    yield emit.array("kTanEstimateDenominator", q.coefficients, "Q.")

    # The numerator is fitted again, to absorb the rounding of the denominator.
    denominator = fit_ratio(tanc, 0, reach, (4, 5))[1].coefficients

    def numerator(z: mpfr) -> mpfr:
        return tanc(z) * sum(c * z**k for k, c in enumerate(denominator))

    yield emit.polynomial(
        "kTanNumeratorTail",
        fit(lambda z: (numerator(z) - 1) / z, 0, reach, 3, weight=lambda z: z / numerator(z)),
        "P in tan r = (r + r z P(z)) / Q(z).",
    )
    yield emit.array("kTanDenominator", denominator, "Q.")
    yield emit.polynomial(
        "kSinSquaredTail",
        fit(
            lambda z: (sin_squared(z) - z) / z**2,
            0,
            reach,
            4,
            weight=lambda z: z**2 / sin_squared(z),
            bits=24,
        ),
        "sin^2 r = z + z^2 P(z), in float32.",
    )
