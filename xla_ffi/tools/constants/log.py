"""Constants of the logarithm."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit

SHORT_BITS = 42  # So that a product with any exponent is exact.


def series(s2: mpfr) -> mpfr:
    s = gmpy2.sqrt(s2)
    return 2 * gmpy2.atanh(s) / s


def tail(t2: mpfr) -> mpfr:
    return (series(t2 / 4) / 2 - 1) / t2


def definitions() -> Iterator[str]:
    ln2, root2 = gmpy2.const_log2(), gmpy2.sqrt(2)
    reach = ((root2 - 1) / (root2 + 1)) ** 2 * 1.0001
    ln2_short = mpfr(ln2, SHORT_BITS)
    yield emit.constant("kLn2Short", ln2_short, f"The first {SHORT_BITS} bits of ln 2")
    yield emit.constant("kLn2Rest", ln2 - ln2_short, "ln 2 - kLn2Short")
    yield emit.constant("kLeastLogMantissa", mpfr(1 / root2, 24), "sqrt(1/2), as a float32")
    yield emit.pair("kLn10", gmpy2.log(10), "ln 10")
    yield emit.pair("kLog10E", 1 / gmpy2.log(10), "1 / ln 10")
    yield emit.polynomial(
        "kLogEstimate",
        fit(series, 0, reach, 5),
        "2 atanh(s) = s P(s^2) for |s| <= 3 - sqrt(8).",
    )
    yield emit.polynomial(
        "kLogTail",
        fit(tail, 0, 4 * reach, 8, weight=lambda t2: t2),
        "2 atanh(t / 2) = t + t^3 P(t^2) for |t| <= 6 - sqrt(32).",
    )
    yield emit.polynomial(
        "kLogTailPrecise",
        fit(tail, 0, 4 * reach, 11, weight=lambda t2: t2, bits=106),
        "The same P.",
    )
