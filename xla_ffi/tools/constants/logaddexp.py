"""Constants of logaddexp."""

from collections.abc import Iterator

from gmpy2 import mpfr

import emit
from constants.log import series
from minimax import fit


def definitions() -> Iterator[str]:
    yield emit.polynomial(
        "kLogAddExpEstimate",
        fit(series, 0, mpfr(1) / 9, 6),
        "2 atanh(s) = s P(s^2) for |s| <= 1/3.",
    )
