"""Constants of gammaln, digamma and trigamma."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Function, fit, fit_ratio
from piecewise import pair_table

SERIES_FROM = 8
SHORT_SERIES_FROM = 4


def trigamma(x: mpfr) -> mpfr:
    step = x / 2**100
    return (gmpy2.digamma(x + step) - gmpy2.digamma(x - step)) / (2 * step)


def digamma_zero() -> mpfr:
    x = mpfr(1.5)
    for _ in range(8):
        x -= gmpy2.digamma(x) / trigamma(x)
    return x


def off_zero(x: mpfr) -> mpfr:
    """Stands in for a limit at 0."""
    return max(x, mpfr(2) ** -120)


def gammaln_without_zeros(t: mpfr) -> mpfr:
    t = off_zero(t)
    return gmpy2.lngamma(1 + t) / (t * (t - 1))


def gammaln_series(z: mpfr) -> mpfr:
    x = gmpy2.rec_sqrt(z)
    leading = (x - 0.5) * gmpy2.log(x) - x + gmpy2.log(2 * gmpy2.const_pi()) / 2
    return (gmpy2.lngamma(x) - leading) * x


def digamma_series(z: mpfr) -> mpfr:
    x = gmpy2.rec_sqrt(z)
    return (gmpy2.digamma(x) - gmpy2.log(x) + 0.5 / x) / z


def trigamma_series(z: mpfr) -> mpfr:
    x = gmpy2.rec_sqrt(z)
    return (trigamma(x) - 1 / x - z / 2) * x / z


def sine_tail(z: mpfr) -> mpfr:
    angle = gmpy2.const_pi() * gmpy2.sqrt(z)
    return (gmpy2.sin(angle) / angle - 1) / z


def cotangent_tail(z: mpfr) -> mpfr:
    angle = gmpy2.const_pi() * gmpy2.sqrt(z)
    return (angle * gmpy2.cot(angle) - 1 + angle**2 / 3) / z**2


def cosecant_tail(z: mpfr) -> mpfr:
    pi = gmpy2.const_pi()
    return (pi * gmpy2.csc(pi * gmpy2.sqrt(z))) ** 2 - 1 / z


def series(name: str, target: Function, start: int, terms: int, power: float, what: str) -> str:
    """A polynomial in z = 1 / x^2, whose error counts z^power times."""
    fitted = fit(target, 0, mpfr(start) ** -2, terms, weight=lambda z: z**power)
    return emit.polynomial(name, fitted, f"{what} for u = 1 / x and x >= {start}.")


def ratio(name: str, target: Function, high: int, terms: int, what: str) -> Iterator[str]:
    p, q = fit_ratio(target, 0, high, (terms, terms))
    yield emit.polynomial(f"{name}Numerator", p, f"{what} = P / Q, from 0 to {high}: P.")
    yield emit.polynomial(f"{name}Denominator", q, "Its Q.")


def gammaln_definitions() -> Iterator[str]:
    what = "gammaln(1 + t) / (t (t - 1))"
    yield pair_table("kGammalnPieces", gammaln_without_zeros, 1, SERIES_FROM - 1, f"{what}.")
    yield from ratio("kGammaln", gammaln_without_zeros, SHORT_SERIES_FROM - 1, 5, what)
    constant = (gmpy2.log(2 * gmpy2.const_pi()) - 1) / 2
    yield emit.constant("kStirlingConstant", constant, "c = (ln(2 pi) - 1) / 2")
    what = "gammaln(x) = (x - 1/2) (ln x - 1) + c + u P(u^2)"
    yield series("kGammalnSeries", gammaln_series, SERIES_FROM, 6, 0.5, what)
    yield series("kGammalnShortSeries", gammaln_series, SHORT_SERIES_FROM, 3, 0.5, what)
    yield emit.polynomial(
        "kSinPiTail",
        fit(sine_tail, 0, 0.25, 8, weight=lambda z: z),
        "sin(pi r) / pi = r + r^3 P(r^2) for |r| <= 1/2.",
    )


def digamma_definitions() -> Iterator[str]:
    zero = digamma_zero()

    def without_zero_or_pole(x: mpfr) -> mpfr:
        return (x * gmpy2.digamma(1 + x) - 1) / (x - zero)

    yield emit.pair("kDigammaZero", zero, "x0, the positive zero of digamma")
    what = "x digamma(x) / (x - x0)"
    yield pair_table("kDigammaPieces", without_zero_or_pole, 1, SERIES_FROM, f"{what}.")
    yield from ratio("kDigamma", without_zero_or_pole, SHORT_SERIES_FROM, 5, what)
    what = "digamma(x) = ln x - u / 2 + u^2 P(u^2)"
    yield series("kDigammaSeries", digamma_series, SERIES_FROM, 6, 1, what)
    yield series("kDigammaShortSeries", digamma_series, SHORT_SERIES_FROM, 3, 1, what)
    yield emit.pair("kCotPiSlope", -(gmpy2.const_pi() ** 2) / 3, "s = -pi^2 / 3")
    yield emit.polynomial(
        "kCotPiTail",
        fit(cotangent_tail, 0, 0.25, 14, weight=lambda z: z**1.5),
        "pi cot(pi r) = 1 / r + s r + r^3 P(r^2) for |r| <= 1/2.",
    )


def trigamma_definitions() -> Iterator[str]:
    yield pair_table(
        "kTrigammaPieces", lambda x: trigamma(1 + x), 1, SERIES_FROM, "trigamma(1 + x)."
    )
    what = "trigamma(x) = u + u^2 / 2 + u^3 P(u^2)"
    yield series("kTrigammaSeries", trigamma_series, SERIES_FROM, 7, 1, what)
    yield emit.polynomial(
        "kTrigammaEstimate",
        fit(lambda v: trigamma(1 / v) / v, 0, 1, 9),
        "trigamma(1 / v) = v P(v) for 0 < v <= 1.",
    )
    yield emit.polynomial(
        "kCscPiTail",
        fit(cosecant_tail, 0, 0.25, 16),
        "(pi / sin(pi r))^2 = 1 / r^2 + P(r^2) for |r| <= 1/2.",
    )


def definitions() -> Iterator[str]:
    yield emit.constant("kGammaSeriesFrom", mpfr(SERIES_FROM), "Where the tables end.")
    yield emit.constant("kGammaShortSeriesFrom", mpfr(SHORT_SERIES_FROM), "Where the ratios end.")
    yield from gammaln_definitions()
    yield from digamma_definitions()
    yield from trigamma_definitions()
