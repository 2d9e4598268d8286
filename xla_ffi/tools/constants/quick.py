"""Tables of the quick estimates for AVX-512."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from constants.erfinv import erfinv
from constants.exp import tail as exp_tail
from minimax import fit
from quick_pieces import PIECES, Spacing, definition

GAUSSIAN_ERROR = 6 * 2.0**-35


def erfcx(a: mpfr) -> mpfr:
    return gmpy2.erfc(a) * gmpy2.exp(a * a)


def normal_ratio(a: mpfr) -> mpfr:
    return erfcx(a / gmpy2.sqrt(2)) / 2


def tables_of_pieces() -> Iterator[str]:
    toward_one = Spacing.narrowing_toward_one(4)
    yield definition("ErfPieces", gmpy2.erf, Spacing.widening(3.925, 16), 5, "erf, up to 1.")
    yield definition("TanhPieces", gmpy2.tanh, Spacing.widening(9.02, 8), 6, "tanh, up to 1.")
    yield definition("AsinhPieces", gmpy2.asinh, Spacing.widening(64, 4), 6, "asinh")
    yield definition("AsinPieces", gmpy2.asin, toward_one, 6, "asin")
    yield definition("AtanhPieces", gmpy2.atanh, toward_one, 6, "atanh")
    yield definition("ErfinvPieces", erfinv, toward_one, 6, "erfinv")
    for name, ratio, limit, comment in [
        ("ErfcxPieces", erfcx, 7.6, "erfc(a) e^(a^2), while erfc(a) is over 2^-90."),
        ("NormalRatioPieces", normal_ratio, 10.8, "ndtr(-a) e^(a^2 / 2), likewise."),
    ]:
        spacing = Spacing.widening(limit, 8)
        yield definition(
            name, ratio, spacing, 6, comment, later_roundings=1, other_error=GAUSSIAN_ERROR
        )


def logarithm(name: str, ln_base: mpfr) -> str:
    def on_grid(value: mpfr) -> tuple[mpfr, mpfr]:
        """With an exponent's seven bits, a sum of such high parts still fits a float32."""
        hi = gmpy2.rint(value * 2**16) / 2**16
        return hi, value - hi

    inverses = [on_grid(gmpy2.log(PIECES / mpfr(PIECES + j)) / ln_base) for j in range(PIECES)]
    slope, reach = mpfr(1 / ln_base, 24), 2.0**-6 + 2.0**-13
    tail = fit(
        lambda r: gmpy2.log1p(r) / r / ln_base - slope,
        -reach,
        reach,
        5,
        weight=lambda _: 1,
        bits=24,
    )
    return emit.struct(
        name,
        emit.with_error("log(2), log(1 / m), and log(1 + r) = r (slope + tail(r)).", tail.error),
        emit.floats("kOfTwo", on_grid(gmpy2.const_log2() / ln_base)),
        emit.floats("kOfInverses", list(zip(*inverses, strict=True))),
        emit.floats("kSlope", slope),
        emit.floats("kTail", tail.coefficients),
    )


def definitions() -> Iterator[str]:
    yield from tables_of_pieces()
    yield logarithm("NaturalLog", mpfr(1))
    yield logarithm("BinaryLog", gmpy2.const_log2())
    yield logarithm("DecimalLog", gmpy2.log(10))

    powers = [gmpy2.exp2(mpfr(j) / PIECES) for j in range(PIECES)]
    yield emit.float32_array("kQuickPowers", powers, "2^(j / 32)")
    yield emit.float32_array(
        "kQuickPowersLow",
        [gmpy2.log(power / mpfr(power, 24)) for power in powers],
        "What those miss, as the logarithm of a factor.",
    )
    reach = gmpy2.const_log2() / (2 * PIECES) * 1.002
    yield emit.float32_polynomial(
        "kQuickExpTail",
        fit(exp_tail, -reach, reach, 2, weight=lambda r: r**2, bits=24),
        "e^r = 1 + r + r^2 P(r) for |r| <= ln(2) / 64.",
    )
