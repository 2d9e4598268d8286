"""C++ definitions of constants, in hexadecimal so that no digit is lost."""

from collections.abc import Sequence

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
