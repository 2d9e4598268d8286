"""What sums should be: exact rationals rounded once, and the order of a cumulative sum."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jax_ops.checks.accuracy.formats import Format, format_of, ignoring_float_errors, split_parts
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

Exact = Fraction | float  # A float is a zero, an infinity or NaN.

_UNIT = 1074  # Every float is a whole number of 2^-1074.
_GROUP = 16  # A cumulative sum is a tree with this many children to a node.


@ignoring_float_errors()
def exact_sum(terms: NDArray[Any]) -> Exact:
    """Of a vector of real numbers."""
    if terms.dtype not in dtypes.FLOATS:
        total = sum(terms.tolist())
        return Fraction(total) if total else 0.0
    wide = terms.astype(np.float64)
    if not np.isfinite(wide).all():
        return float(wide[~np.isfinite(wide)].sum())
    ratios = map(float.as_integer_ratio, wide.tolist())
    total = sum(top << (_UNIT + 1 - bottom.bit_length()) for top, bottom in ratios)
    if total != 0:
        return Fraction(total, 2**_UNIT)
    return -0.0 if wide.size and np.signbit(wide).all() else 0.0


def ulp_of(value: Fraction, to: Format) -> Fraction:
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    if abs(value) >= Fraction(2) ** exponent:
        exponent += 1
    return Fraction(2) ** max(exponent - to.precision, to.min_exponent)


def round_once(value: Exact, to: Format) -> float:
    if isinstance(value, Fraction):
        size = abs(round(value / ulp_of(value, to))) * ulp_of(value, to)
        value = (math.inf if size > to.largest else float(size)) * (1 if value > 0 else -1)
    return float(to.overflowed(np.array(value)))


def rounded_rows(rows: NDArray[Any], dtype: DType, mean: bool = False) -> NDArray[Any]:
    """The exact sum or mean along the last axis, rounded once to an inexact dtype."""
    to, (*shape, length) = format_of(dtype), rows.shape
    result = np.zeros(shape, dtype)
    parts = [(result.real, rows.real)]
    if dtype in dtypes.COMPLEX:
        parts.append((result.imag, rows.imag))
    for part, terms in parts:
        for index in np.ndindex(*shape):
            total = exact_sum(terms[index])
            part[index] = round_once(total / length if mean else total, to)
    return result


@ignoring_float_errors()
def ordered_cumsum(x: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis, as docs/reductions.md defines it."""
    length, sums = x.shape[-1], x.astype(dtypes.accumulator(x.dtype))
    part = 1
    while part < length:
        for start in range(part, length, part):
            if start % (part * _GROUP):
                sums[..., start : start + part] += sums[..., start - 1 : start]
        part *= _GROUP
    return sums.astype(x.dtype)


def _parts(x: NDArray[Any]) -> list[NDArray[Any]]:
    return [x.real, x.imag] if x.dtype in dtypes.COMPLEX else [x]


def exact_elements(x: NDArray[Any]) -> list[Exact]:
    """The elements of an inexact array as they are, in the form that an oracle gives them."""
    elements = np.ravel(split_parts(x)).tolist()
    return [Fraction(value) if value and math.isfinite(value) else value for value in elements]


# The oracles of the reductions. Each takes a matrix (a vector, for segments) and the op's options.


def exact_sums(x: NDArray[Any], axis: int) -> list[Exact]:
    return [exact_sum(row) for part in _parts(np.moveaxis(x, axis, 1)) for row in part]


def exact_means(x: NDArray[Any], axis: int) -> list[Exact]:
    return [total / x.shape[axis] for total in exact_sums(x, axis)]


def exact_segment_sums(data: NDArray[Any], ids: NDArray[Any], num_segments: int) -> list[Exact]:
    order = np.argsort(ids)
    starts = np.searchsorted(ids[order], np.arange(num_segments + 1))
    # The first and last pieces hold the terms whose ids are out of range.
    return [
        exact_sum(terms) for part in _parts(data[order]) for terms in np.split(part, starts)[1:-1]
    ]


def running_sums(x: NDArray[Any], axis: int) -> list[Exact]:
    return exact_elements(np.moveaxis(ordered_cumsum(np.moveaxis(x, axis, -1)), -1, axis))


@ignoring_float_errors()
def greatest(x: NDArray[Any], axis: int) -> list[Exact]:
    """NumPy leaves it open which of two zeros is the greater."""
    wide = x.astype(np.float64)
    extremes = wide.max(axis)
    is_negative = np.signbit(wide).all(axis)
    return exact_elements(np.copysign(extremes, np.where(is_negative, -1.0, 1.0)))


@ignoring_float_errors()
def least(x: NDArray[Any], axis: int) -> list[Exact]:
    return [-value for value in greatest(-x.astype(np.float64), axis)]
