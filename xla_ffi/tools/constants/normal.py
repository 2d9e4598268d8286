"""Constants of the normal distribution, and of erfcx beyond what erfc needs."""

import functools
import itertools
from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from constants import erfc, erfinv
from half_line import fit_half_line
from minimax import Fit, Function
from piecewise import interpolate, pair_table

ASYMPTOTIC_FROM = 12  # Here the series' least term is 2^-207.
TAIL_START = 36  # Of w = -log(4 p (1 - p)). The tables of erfinv reach a little further.
TAIL_LIMIT = 744  # At the least subnormal p.
assert TAIL_START < erfinv.LIMIT


@functools.cache
def erfcx_and_slope(x: mpfr) -> tuple[mpfr, mpfr]:
    root_pi = gmpy2.sqrt(gmpy2.const_pi())
    if x < ASYMPTOTIC_FROM:
        value = erfc.erfcx(x)
        return value, 2 * x * value - 2 / root_pi
    rest, term = mpfr(0), mpfr(1)
    for odd in itertools.count(1, 2):
        term *= -odd / (2 * x * x)
        rest += term
        if abs(term) < abs(rest) * 2.0**-128:
            break
    return (1 + rest) / (x * root_pi), 2 * rest / root_pi


def erfcx(x: mpfr) -> mpfr:
    return erfcx_and_slope(x)[0]


def erfcx_slope(x: mpfr) -> mpfr:
    return erfcx_and_slope(x)[1]


def tail_quantile_ratio(w: mpfr) -> mpfr:
    """erfinv(x) / x, where w = -log(1 - x^2) is large."""
    x = erfinv.x_at(w)
    log_erfc = -w - gmpy2.log1p(x)
    z = gmpy2.sqrt(w - gmpy2.log(gmpy2.const_pi() * w / 4) / 2)
    for _ in range(3):  # Halley's method, on log(erfc(z)).
        value, slope = erfcx_and_slope(z)
        step = (gmpy2.log(value) - z * z - log_erfc) / (slope / value - 2 * z)
        z -= step / (1 + step * slope / (2 * value))
    return z / x


def far_fit(target: Function) -> Fit:
    coefficients, error = interpolate(
        lambda v: target(gmpy2.rec_sqrt(v)), mpfr(2) ** -100, mpfr(erfc.LIMIT) ** -2, 6
    )
    return Fit([mpfr(c, 53) for c in coefficients], error)


def definitions() -> Iterator[str]:
    numerator, denominator = fit_half_line(erfcx, 3, (8, 9))
    yield emit.polynomial("kErfcxWideNumerator", numerator, "erfcx(x) = P(x) / Q(x), x >= 0: P.")
    yield emit.polynomial("kErfcxWideDenominator", denominator, "Q.")
    numerator, denominator = fit_half_line(erfcx_slope, 3, (6, 8))
    yield emit.polynomial("kErfcxSlopeNumerator", numerator, "erfcx'(x) = P(x) / Q(x), x >= 0: P.")
    yield emit.polynomial("kErfcxSlopeDenominator", denominator, "Q.")

    yield pair_table(
        "kErfcxSlopePieces", erfcx_slope, 2, erfc.LIMIT, "erfcx'(x) for 0 <= x <= kErfcLimit."
    )
    yield emit.polynomial(
        "kErfcxFar", far_fit(lambda x: erfcx(x) * x), "erfcx(x) = P(1 / x^2) / x past kErfcLimit."
    )
    yield emit.polynomial(
        "kErfcxSlopeFar", far_fit(lambda x: erfcx_slope(x) * x * x), "erfcx'(x) = P(1 / x^2) / x^2."
    )

    yield emit.constant("kQuantileTailStart", mpfr(TAIL_START), "The w at which this table starts.")
    yield pair_table(
        "kQuantileTailPieces",
        lambda beyond: tail_quantile_ratio(TAIL_START + beyond),
        64,
        TAIL_LIMIT - TAIL_START,
        "erfinv(x) / x in w - kQuantileTailStart, where w = -log(1 - x^2).",
    )
