"""Tables of the inverse error function."""

import functools
from collections.abc import Iterator
from statistics import NormalDist

import gmpy2
from gmpy2 import mpfr

import emit
from piecewise import estimate_table, pair_table

BINADES = 16
PIECES_PER_BINADE = 16
LIMIT = 36.1  # Of w = -log(1 - x^2), at the last float64 below 1.


def slope_at(z: mpfr) -> mpfr:
    """The derivative of erfinv where its value is z."""
    return gmpy2.sqrt(gmpy2.const_pi()) / 2 * gmpy2.exp(z * z)


@functools.cache
def erfinv(x: mpfr) -> mpfr:
    # Few bits of the guess are kept, so that the result does not depend on the platform's libm.
    z = mpfr(mpfr(-NormalDist().inv_cdf(float((1 - x) / 2)) / 2**0.5, 24))
    for _ in range(3):
        step = (gmpy2.erf(z) - x) * slope_at(z)
        z -= step / (1 + z * step)  # Halley's method.
    return z


def erfinv_over_x(x: mpfr) -> mpfr:
    return erfinv(x) / x if x else slope_at(x)


def x_at(w: mpfr) -> mpfr:
    return gmpy2.sqrt(-gmpy2.expm1(-w))


def piece(row: int) -> tuple[mpfr, mpfr]:
    """The y below 1 whose exponent and leading fraction bits end in `row`."""
    exponent, step = divmod(row, PIECES_PER_BINADE)
    width = mpfr(2) ** ((exponent - 1023) % BINADES - BINADES) / PIECES_PER_BINADE
    return (PIECES_PER_BINADE + step) * width, (PIECES_PER_BINADE + step + 1) * width


def definitions() -> Iterator[str]:
    yield emit.constant("kErfinvEstimateLimit", mpfr(2) ** -BINADES, "The least y in the table.")
    yield estimate_table(
        "kErfinvEstimate",
        lambda y: erfinv_over_x(1 - y),
        [piece(row) for row in range(BINADES * PIECES_PER_BINADE)],
        6,
        f"erfinv(x) / x in y = 1 - x, with {PIECES_PER_BINADE} rows to a binade of y.",
    )
    yield pair_table(
        "kErfinvPieces",
        lambda w: erfinv_over_x(x_at(w)),
        4,
        LIMIT,
        "erfinv(x) / x in w = -log(1 - x^2).",
    )
    yield pair_table(
        "kErfinvSlopePieces",
        lambda w: slope_at(erfinv(x_at(w))) * gmpy2.exp(-w),
        4,
        LIMIT,
        "(1 - x^2) erfinv'(x) in w.",
    )
