"""C++ definitions of constants, in hexadecimal so that no digit is lost."""

import textwrap
from collections.abc import Sequence
from typing import Any

import gmpy2
from gmpy2 import mpfr

from minimax import Fit


def constant(name: str, value: mpfr, comment: str) -> str:
    return f"// {comment}\ninline constexpr double {name} = {_literal(value)};"


def pair(name: str, value: mpfr, comment: str, hi_bits: int = 53) -> str:
    hi = mpfr(value, hi_bits)
    return f"// {comment}\ninline constexpr PairConstant {name} = {_braces([hi, value - hi])};"


def array(name: str, values: Sequence[mpfr], comment: str) -> str:
    return _array(f"double {name}[{len(values)}]", [_literal(v) for v in values], comment)


def float32_array(name: str, values: Sequence[mpfr], comment: str) -> str:
    return _array(f"float {name}[{len(values)}]", [_literal(mpfr(v, 24)) for v in values], comment)


def float32_polynomial(name: str, fit: Fit, comment: str) -> str:
    return float32_array(name, fit.coefficients, with_error(comment, fit.error))


def table(name: str, rows: Sequence[Sequence[mpfr]], comment: str, element: str = "double") -> str:
    """A table for `lookup`: a power of two of rows, each with an even number of columns."""
    declaration = f"{element} {name}[{len(rows)}][{len(rows[0])}]"
    return _array(declaration, [_braces(row) for row in rows], comment, "alignas(64) ")


def polynomial(name: str, fit: Fit, comment: str) -> str:
    """The coefficients of a fit: as pairs, if they have more bits than a double."""
    comment = with_error(comment, fit.error)
    if fit.coefficients[0].precision <= 53:
        return array(name, fit.coefficients, comment)
    pairs = [_braces(split(c)) for c in fit.coefficients]
    return _array(f"PairConstant {name}[{len(pairs)}]", pairs, comment)


def struct(name: str, comment: str, *members: str) -> str:
    """A struct of constants, for templates that take a set of tables."""
    body = "".join(f"  static constexpr {member};\n" for member in members)
    return f"// {comment}\nstruct {name} {{\n{body}}};"


def floats(name: str, values: Any) -> str:
    """A member for `struct`: a float32, a sequence of them, or a sequence of such sequences."""
    if not isinstance(values, Sequence):
        return f"float {name} = {_short_literal(values)}"

    def row(entries: Sequence[mpfr]) -> str:
        lines = textwrap.wrap(", ".join(map(_short_literal, entries)), 92, break_on_hyphens=False)
        return "{\n" + "".join(f"      {line}\n" for line in lines) + "  }"

    if not isinstance(values[0], Sequence):
        return f"float {name} alignas(64) [{len(values)}] = {row(values)}"
    shape = f"[{len(values)}][{len(values[0])}]"
    return f"float {name} alignas(64) {shape} = {{{', '.join(map(row, values))}}}"


def with_error(comment: str, error: mpfr) -> str:
    return f"{comment} Error 2^{float(gmpy2.log2(error)):.1f}."


def split(value: mpfr, parts: int = 2) -> list[mpfr]:
    """Doubles of falling size whose sum is nearest to value."""
    head = mpfr(value, 53)
    return [head, *split(value - head, parts - 1)] if parts > 1 else [head]


def _array(declaration: str, entries: Sequence[str], comment: str, prefix: str = "") -> str:
    body = "".join(f"    {entry},\n" for entry in entries)
    return f"// {comment}\n{prefix}inline constexpr {declaration} = {{\n{body}}};"


def _braces(values: Sequence[mpfr]) -> str:
    return "{" + ", ".join(map(_literal, values)) + "}"


def _literal(value: mpfr) -> str:
    return float(value).hex()


def _short_literal(value: mpfr) -> str:
    return _literal(mpfr(value, 24)).replace("0000000p", "p")
