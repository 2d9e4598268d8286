"""The exponential function as a ratio of polynomials."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit_ratio


def odd_over_even(square: mpfr) -> mpfr:
    r = gmpy2.sqrt(square)
    return gmpy2.tanh(r * gmpy2.const_log2() / 2) / r


def definitions() -> Iterator[str]:
    odd, even = fit_ratio(odd_over_even, 0, 0.25, (2, 3), weight=lambda s: 2 * gmpy2.sqrt(s))
    yield emit.polynomial(
        "kExp2RatioEven", even, "2^r = (P(r^2) + r Q(r^2)) / (P(r^2) - r Q(r^2)) for |r| <= 1/2: P."
    )
    yield emit.polynomial("kExp2RatioOdd", odd, "Q.")
