"""Constants of the estimates in pairs of float32."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit


def pair32(value: mpfr) -> list[mpfr]:
    hi = mpfr(value, 24)
    return [hi, mpfr(value - hi, 24)]


def in_parts(value: mpfr, *bits: int) -> list[mpfr]:
    parts: list[mpfr] = []
    for count in bits:
        parts.append(mpfr(value - sum(parts), count))
    return parts


def log_node(index: int) -> list[mpfr]:
    """The last rows stand for negative steps."""
    steps = index if index < 96 else index - 128
    inverse = mpfr(1 / (1 + mpfr(steps) / 64), 24)
    return [inverse, *pair32(0 - gmpy2.log(inverse)), mpfr(0)]


def sine(step: int) -> mpfr:
    return gmpy2.sin(gmpy2.const_pi() * step / 64) if step % 64 else mpfr(0)


def tail_ratio_node(a: mpfr) -> list[mpfr]:
    ratio = gmpy2.erfc(a / gmpy2.sqrt(2)) / 2 * gmpy2.exp(a * a / 2)
    return [*pair32(ratio), *pair32(a * ratio - 1 / gmpy2.sqrt(2 * gmpy2.const_pi()))]


def definitions() -> Iterator[str]:
    yield emit.float32_array(
        "kExpStep",
        in_parts(gmpy2.const_log2() / 64, 24, 11, 24),
        "ln(2) / 64. The middle part is short, so that its product with a step is exact.",
    )
    powers = [[*pair32(gmpy2.exp2(mpfr(j) / 64)), mpfr(0), mpfr(0)] for j in range(64)]
    yield emit.table("kExpPowers", powers, "2^(j / 64), as a pair.", "float")
    yield emit.table(
        "kLogNodes",
        [log_node(j) for j in range(128)],
        "A float32 c near 1 / (1 + j / 64), and -ln(c) as a pair.",
        "float",
    )
    yield emit.float32_array("kSineStep", in_parts(gmpy2.const_pi() / 64, 24, 24, 24), "pi / 64.")
    yield emit.table(
        "kSineNodes",
        [[*pair32(sine(j)), *pair32(sine(j + 32))] for j in range(128)],
        "The sine and cosine of j pi / 64, as pairs.",
        "float",
    )
    yield emit.table(
        "kTailRatioNodes",
        [tail_ratio_node(mpfr(j) / 16) for j in range(256)],
        "The normal tail beyond a = j / 16, over e^(-a^2 / 2), and its derivative, as pairs.",
        "float",
    )
