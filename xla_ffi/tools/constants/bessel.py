"""Constants of i0e(x) = e^-x I0(x) and i1e(x) = e^-x I1(x), for x >= 0."""

import functools
import itertools
from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from half_line import fit_half_line
from minimax import Fit, Function
from piecewise import interpolate, pair_table

LIMIT = 29
ASYMPTOTIC_FROM = 80  # Here the series' least term is 2^-230.
NEGLIGIBLE = 2.0**-200
ROOT_SHIFT = 4


@functools.cache
def reduced(order: int, x: mpfr) -> mpfr:
    """e^-x I(x) / x^order."""
    is_far = x >= ASYMPTOTIC_FROM
    total = term = mpfr(1)
    for k in itertools.count(1):
        if is_far:
            term *= ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k * x)
        else:
            term *= x * x / (4 * k * (k + order))
        total += term
        if abs(term) < total * NEGLIGIBLE:
            break
    if is_far:
        return total / (gmpy2.sqrt(2 * gmpy2.const_pi() * x) * x**order)
    return total * gmpy2.exp(-x) / 2**order


def i0e(x: mpfr) -> mpfr:
    return reduced(0, x)


def i1e_over_x(x: mpfr) -> mpfr:
    return reduced(1, x)


def i0e_slope(x: mpfr) -> mpfr:
    return x * i1e_over_x(x) - i0e(x)


def i1e_slope(x: mpfr) -> mpfr:
    return -i0e_slope(x) - i1e_over_x(x)


def peak_of_i1e() -> mpfr:
    """By the secant method."""
    old, new = mpfr(1.5), mpfr(1.6)
    while abs(new - old) > 2.0**-120:
        old, new = new, new - i1e_slope(new) * (new - old) / (i1e_slope(new) - i1e_slope(old))
    return new


def table(name: str, function: Function, formula: str) -> str:
    return pair_table(name, function, 2, LIMIT, f"{formula} for x <= kBesselLimit.")


def tail(name: str, function: Function, fall: int, formula: str) -> str:
    """The polynomial past the table, for a function that falls like x^-(fall + 1/2)."""
    coefficients, error = interpolate(
        lambda u: function(1 / u) / (u**fall * gmpy2.sqrt(u)), mpfr(2) ** -80, 1 / mpfr(LIMIT), 10
    )
    return emit.polynomial(
        name,
        Fit([mpfr(c, 53) for c in coefficients], error),
        f"{formula} = P(1 / x) / x^{fall + 0.5} past kBesselLimit.",
    )


def short_form(
    name: str, function: Function, terms: tuple[int, int], formula: str
) -> Iterator[str]:
    numerator, denominator = fit_half_line(
        lambda x: function(x) * gmpy2.sqrt(x + ROOT_SHIFT), 4, terms
    )
    comment = f"{formula} = P(x) / (Q(x) sqrt(x + c)): P."
    yield emit.polynomial(f"{name}Numerator", numerator, comment)
    yield emit.polynomial(f"{name}Denominator", denominator, "Q.")


def definitions() -> Iterator[str]:
    peak = peak_of_i1e()
    yield emit.constant("kBesselLimit", mpfr(LIMIT), "Where the tables end.")
    yield emit.pair("kI1ePeak", peak, "The zero of i1e'.")
    yield table("kI0ePieces", i0e, "i0e(x)")
    yield table("kI1ePieces", i1e_over_x, "i1e(x) / x")
    yield table("kI0eSlopePieces", i0e_slope, "i0e'(x)")
    yield table("kI1eSlopePieces", lambda x: i1e_slope(x) / (x - peak), "i1e'(x) / (x - kI1ePeak)")
    yield tail("kI0eFar", i0e, 0, "i0e(x)")
    yield tail("kI1eFar", lambda x: x * i1e_over_x(x), 0, "i1e(x)")
    yield tail("kI0eSlopeFar", i0e_slope, 1, "i0e'(x)")
    yield tail("kI1eSlopeFar", i1e_slope, 1, "i1e'(x)")
    yield emit.constant("kBesselRootShift", mpfr(ROOT_SHIFT), "c, below.")
    yield from short_form("kI0e", i0e, (13, 13), "i0e(x)")
    yield from short_form("kI1e", i1e_over_x, (12, 13), "i1e(x) / x")
