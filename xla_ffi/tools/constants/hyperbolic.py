"""Approximations of the hyperbolic functions, in z = r^2."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit, fit_ratio

TANH_SHORT_LIMIT = mpfr(9.125)
TANH_LAG = mpfr(1 / 128)


def sinhc(z: mpfr) -> mpfr:
    return gmpy2.sinh(gmpy2.sqrt(z)) / gmpy2.sqrt(z)


def cosh(z: mpfr) -> mpfr:
    return gmpy2.cosh(gmpy2.sqrt(z))


def tanhc(z: mpfr) -> mpfr:
    return sinhc(z) / cosh(z)


def definitions() -> Iterator[str]:
    half_ln2 = gmpy2.const_log2() / 2
    reach = (half_ln2 * 1.0001) ** 2
    domain = "for |r| <= ln(2) / 2."
    yield emit.polynomial("kSinhEstimate", fit(sinhc, 0, reach, 4), f"sinh r = r P(z) {domain}")
    yield emit.polynomial("kCoshEstimate", fit(cosh, 0, reach, 5), f"cosh r = P(z) {domain}")
    yield emit.polynomial(
        "kSinhTail",
        fit(lambda z: (sinhc(z) - 1) / z, 0, reach, 5, weight=lambda z: z),
        f"sinh r = r + r z P(z) {domain}",
    )
    yield emit.polynomial(
        "kCoshTail",
        fit(lambda z: (cosh(z) - 1) / z, 0, reach, 6, weight=lambda z: z),
        f"cosh r = 1 + z P(z) {domain}",
    )

    p, q = fit_ratio(tanhc, 0, TANH_SHORT_LIMIT**2, (6, 7))
    yield emit.constant("kTanhShortLimit", TANH_SHORT_LIMIT, "From here on tanh is 1 in float32.")
    yield emit.polynomial(
        "kTanhEstimateNumerator", p, "P in tanh r = r P(z) / Q(z), for |r| <= kTanhShortLimit."
    )
    yield emit.array("kTanhEstimateDenominator", q.coefficients, "Q.")

    yield emit.constant(
        "kTanhLag",
        TANH_LAG,
        "Taking k from x less this keeps tanh r over -1/6, and A + B t over 1/2.",
    )
    reach = (half_ln2 / 2 + TANH_LAG) ** 2 * 1.0001
    yield emit.polynomial(
        "kTanhTail",
        fit(lambda z: (tanhc(z) - 1) / z, 0, reach, 7, weight=lambda z: z),
        "tanh r = r + r z P(z) for |r| <= ln(2) / 4 + kTanhLag.",
    )
