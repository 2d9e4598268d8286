"""Constants of logaddexp."""

from collections.abc import Iterator

from gmpy2 import mpfr

import emit
from constants.log import series, tail
from minimax import fit


def definitions() -> Iterator[str]:
    yield emit.polynomial(
        "kLogAddExpEstimate",
        fit(series, 0, mpfr(1) / 9, 6),
        "2 atanh(s) = s P(s^2) for |s| <= 1/3.",
    )
    yield emit.polynomial(
        "kLogAddExpTail",
        fit(tail, 0, mpfr(4) / 9, 10, weight=lambda t2: t2),
        "2 atanh(t / 2) = t + t^3 P(t^2) for |t| <= 2/3.",
    )
