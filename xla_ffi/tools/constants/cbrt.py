"""Constants of the cube root."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit


def parabola(ratio: mpfr) -> list[mpfr]:
    """The coefficients of the one that equals ratio^n at n = -1, 0 and 1."""
    return [mpfr(1), (ratio - 1 / ratio) / 2, (ratio + 1 / ratio) / 2 - 1]


def inverse_root(f: mpfr) -> mpfr:
    return 1 / gmpy2.cbrt(1 + f)


def definitions() -> Iterator[str]:
    low, high = gmpy2.sqrt(0.5) - 1.00001, gmpy2.sqrt(2) - 0.99999
    yield emit.array("kPowerOfRest", parabola(mpfr(2)), "2^n = P(n) for n = -1, 0 and 1.")
    yield emit.array("kInverseCbrtOfRest", parabola(gmpy2.cbrt(0.5)), "2^(-n/3), likewise.")
    yield emit.polynomial(
        "kInverseCbrt",
        fit(inverse_root, low, high, 11),
        "(1 + f)^(-1/3) for sqrt(1/2) <= 1 + f <= sqrt(2).",
    )
    yield emit.polynomial(
        "kInverseCbrtShort", fit(inverse_root, low, high, 8, bits=24), "The same, in float32."
    )
