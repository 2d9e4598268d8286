"""Multiples of pi, and what reduces an angle by them."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit


def quarter_turns(exponent: int) -> list[mpfr]:
    """2^exponent (2 / pi) modulo 4, in four parts, of which the first is a multiple of 2^-51."""
    with gmpy2.context(precision=1400):
        value = gmpy2.remainder(gmpy2.exp2(exponent + 1) / gmpy2.const_pi(), 4)
        head = gmpy2.rint(value * 2**51) / 2**51
        return [head, *emit.split(value - head, 3)]


def definitions() -> Iterator[str]:
    pi = gmpy2.const_pi()
    yield emit.pair("kPi", pi, "pi")
    yield emit.pair("kHalfPi", pi / 2, "pi / 2")
    yield emit.constant("kInversePi", 1 / pi, "1 / pi")
    head = mpfr(pi / 2, 53)
    middle = mpfr(pi / 2 - head, 32)
    yield emit.array(
        "kHalfPiParts", [head, middle, pi / 2 - head - middle], "pi / 2, in 53, 32 and 53 bits."
    )
    yield emit.table(
        "kQuarterTurns",
        [quarter_turns(16 * row - 51) for row in range(64)],
        "Row j sums to 2^(16 j - 51) (2 / pi) modulo 4. Its first part is a multiple of 2^-51.",
    )
