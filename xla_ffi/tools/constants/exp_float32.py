"""Constants of the exponential function in float32."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from constants.exp import tail
from minimax import fit

STEPS = 8
# Trying every input of exp, exp2 and exp10 shows that these suffice.
SQUARE_ERROR = 3 * 2.0**-24
LEAST_ERROR = 2.0**-40


def definitions() -> Iterator[str]:
    ln2 = gmpy2.const_log2()
    reach = ln2 / 2 * 1.001
    yield emit.float32_polynomial(
        "kPlainExpTail",
        fit(tail, -reach, reach, 5, weight=lambda r: r**2 / gmpy2.exp(r), bits=24),
        "e^r = 1 + r + r^2 P(r) for |r| <= ln(2) / 2.",
    )

    yield emit.constant(
        "kEighthExpSquareError", mpfr(SQUARE_ERROR), "A, in the bound A r^2 + B on rounding errors."
    )
    yield emit.constant("kEighthExpLeastError", mpfr(LEAST_ERROR), "B.")
    powers = [gmpy2.exp2(mpfr(step) / STEPS) for step in range(STEPS)]
    yield emit.float32_array("kEighthPowers", powers, "2^(j / 8)")
    yield emit.float32_array(
        "kEighthPowersLow",
        [gmpy2.log(power / mpfr(power, 24)) - LEAST_ERROR for power in powers],
        "What those miss, as the logarithm of a factor, less B.",
    )
    yield emit.float32_polynomial(
        "kEighthExpTail",
        fit(lambda r: tail(r) - SQUARE_ERROR, -reach / STEPS, reach / STEPS, 4, bits=24),
        "e^r = 1 + r + r^2 (P(r) + A) for |r| <= ln(2) / 16.",
    )
