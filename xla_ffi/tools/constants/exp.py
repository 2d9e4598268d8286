"""Constants of the exponential function."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Fit, fit


def tail(r: mpfr) -> mpfr:
    return (gmpy2.expm1(r) - r) / r**2


def definitions() -> Iterator[str]:
    ln2 = gmpy2.const_log2()
    reach = ln2 / 2 * 1.0001
    yield emit.pair("kLn2", ln2, "ln 2")
    yield emit.pair("kLog2E", 1 / ln2, "1 / ln 2")
    slope = fit(lambda r: (2**r - 1) / r, -0.5, 0.5, 7, weight=lambda r: r / 2**r)
    yield emit.polynomial(
        "kExp2Estimate",
        Fit([mpfr(1, 53), *slope.coefficients], slope.error),
        "2^r for |r| <= 1/2, exact at 0.",
    )
    yield emit.polynomial(
        "kExpm1Estimate",
        fit(lambda r: gmpy2.expm1(r) / r, -reach, reach, 8),
        "e^r - 1 = r P(r) for |r| <= ln(2) / 2.",
    )
    yield emit.polynomial(
        "kExpm1Tail",
        fit(
            lambda r: (tail(r) - 0.5) / r, -reach, reach, 10, weight=lambda r: r**3 / gmpy2.expm1(r)
        ),
        "e^r - 1 = r + r^2 / 2 + r^3 P(r) for |r| <= ln(2) / 2.",
    )
    yield emit.polynomial(
        "kExpTail",
        fit(tail, -reach, reach, 10, weight=lambda r: r**2 / gmpy2.exp(r)),
        "e^r = 1 + r + r^2 P(r) for |r| <= ln(2) / 2.",
    )
    yield emit.polynomial(
        "kExpTailPrecise",
        fit(tail, -reach, reach, 16, bits=106),
        "The same P, with its own relative error.",
    )
