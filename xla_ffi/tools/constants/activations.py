"""Constants of the activations."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit


def atanh_ratio(square: mpfr) -> mpfr:
    return gmpy2.atanh(gmpy2.sqrt(square)) / gmpy2.sqrt(square)


def definitions() -> Iterator[str]:
    pi = gmpy2.const_pi()
    yield emit.pair("kGeluScale", gmpy2.rec_sqrt(2), "1 / sqrt(2)")
    yield emit.pair("kGeluSlopeScale", gmpy2.sqrt(2 / pi), "sqrt(2 / pi)")
    linear = gmpy2.sqrt(8 / pi)
    cubic = linear * mpfr("0.044715")
    yield emit.pair(
        "kGeluTanhLinear",
        linear,
        "2 sqrt(2 / pi). Taking a number under 128 from its hi is exact, if the hi is the smaller.",
        hi_bits=47,
    )
    yield emit.pair("kGeluTanhCubic", cubic, "0.044715 times that.")
    yield emit.pair("kGeluTanhRateCubic", 3 * cubic, "Three times that.")
    reach = mpfr(1) / 9
    yield emit.polynomial(
        "kSoftplusEstimate",
        fit(lambda s: 2 * atanh_ratio(s), 0, reach, 7),
        "2 atanh(s) = s P(s^2) for 0 <= s <= 1/3.",
    )
    yield emit.polynomial(
        "kSoftplusTail",
        fit(lambda s: (atanh_ratio(s) - 1) / s, 0, reach, 10, weight=lambda s: s),
        "atanh(s) = s + s^3 P(s^2) for 0 <= s <= 1/3.",
    )
