"""Exact values of the definitions: by float64 where that settles them, and otherwise by MPFR."""

import gmpy2
import numpy as np

from jax_ops.checks.accuracy.arithmetic import FLOAT64, MPFR, Numbers, elementwise, precision
from jax_ops.checks.accuracy.complex_definitions import ComplexDefinition
from jax_ops.checks.accuracy.definitions import Definition, Formula
from jax_ops.checks.accuracy.formats import Floats, Format, ignoring_float_errors, to_operands
from jax_ops.checks.accuracy.ulp import Exact

SCREEN_ERROR = 2.0**-40
"""The relative error allowed to a float64 formula whose result a narrow dtype can hold. The worst
measured is under 2^-43, in the tails of GELU, which magnify the rounding of their argument. Beside
the zeros of a function whose bound is absolute there, this error is absolute too."""

_WORKING_BITS = 128
_WORKING_ERROR = 2.0**-100
_COMPLEX_BITS = 192
# What is still a tie at these precisions is a true one. For float64, x * y + z fits in 4,400 bits;
# a narrow input moves a function off a tie by its cube at the least, which is over 2^-450.
_FLOAT64_TIE_BITS = 4400
_NARROW_TIE_BITS = 640


@ignoring_float_errors()
def screen(formula: Formula, points: Floats) -> Floats:
    """`formula` in float64. `points` has one row per operand."""
    return np.broadcast_to(formula(FLOAT64, *points), points.shape[1:])


def _as_mpfr(values: Numbers, count: int) -> Numbers:
    """Formulas may return plain floats for constants."""
    return MPFR.number(np.broadcast_to(values, count))


@ignoring_float_errors()
def _in_mpfr(formula: Formula, format: Format, points: Floats, bits: int) -> Exact:
    with precision(bits):
        values = formula(MPFR, *MPFR.number(points))
        return Exact.from_mpfr(format, _as_mpfr(values, points.shape[1]))


def decide(formula: Formula, format: Format, points: Floats) -> Exact:
    """`formula` in MPFR, at a precision that settles its rounding."""
    exact = _in_mpfr(formula, format, points, _WORKING_BITS)
    doubtful = exact.near_tie(_WORKING_ERROR)
    if doubtful.any():
        bits = _FLOAT64_TIE_BITS if format.bits == 64 else _NARROW_TIE_BITS
        exact.overwrite(doubtful, _in_mpfr(formula, format, points[:, doubtful], bits))
    return exact


@ignoring_float_errors()
def exact_value(definition: Definition, format: Format, points: Floats) -> Exact:
    """The op's value, exact enough to be rounded correctly."""
    if definition.native:
        values = definition.value(FLOAT64, *to_operands(points, format.dtype))
        return Exact.from_float64(format, values.astype(np.float64))
    if definition.cost > 1:  # No such function's bound turns on ties.
        return _in_mpfr(definition.value, format, points, _WORKING_BITS)
    if format.bits == 64:
        return decide(definition.value, format, points)
    exact = Exact.from_float64(format, screen(definition.value, points))
    doubtful = exact.near_tie(SCREEN_ERROR)
    if doubtful.any() and not definition.rounds_alike:
        exact.overwrite(doubtful, decide(definition.value, format, points[:, doubtful]))
    return exact


def exact_partial(formula: Formula, format: Format, points: Floats, screens: bool = True) -> Exact:
    """A derivative, to a small fraction of an ULP. Its bound does not turn on ties."""
    if format.bits == 64 or not screens:
        return _in_mpfr(formula, format, points, _WORKING_BITS)
    return Exact.from_float64(format, screen(formula, points))


@ignoring_float_errors()
def exact_parts(definition: ComplexDefinition, format: Format, points: Floats) -> list[Exact]:
    """Each part of a complex op's value. `points` has a row for each part of each operand."""
    with precision(_COMPLEX_BITS):
        rows = MPFR.number(points)
        parts = [_as_mpfr(part, points.shape[1]) for part in definition.parts(*rows)]
        if definition.special is not None:
            real, imag = parts
            special = ~np.isfinite(points).all(axis=0) | (real != real) | (imag != imag)
            operands = elementwise(gmpy2.mpc, 2)(rows[0::2, special], rows[1::2, special])
            values = elementwise(definition.special, len(operands))(*operands)
            real[special] = [value.real for value in values]
            imag[special] = [value.imag for value in values]
        return [Exact.from_mpfr(format, part) for part in parts]
