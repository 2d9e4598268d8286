"""What exact products should be: the formula of docs/products.md in rational arithmetic."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jax_ops.checks.accuracy.formats import format_of, ignoring_float_errors
from jax_ops.checks.accuracy.sums import Exact, exact_elements, round_once
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

Number = Sequence[Exact]  # One part if it is real, and two if it is complex.


def _parts(x: NDArray[Any]) -> list[NDArray[np.float64]]:
    parts = [x.real, x.imag] if x.dtype in dtypes.COMPLEX else [x]
    return [part.astype(np.float64) for part in parts]


def _whole_numbers(x: NDArray[np.float64]) -> tuple[NDArray[np.object_], int]:
    """The finite elements as Python integers, and the power of two that they count."""
    fractions, exponents = np.frexp(np.where(np.isfinite(x), x, 0))
    lowest = int(exponents.min(initial=0))
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return mantissas << (exponents - lowest).astype(object), lowest - 53


def _real_totals(a: NDArray[np.float64], b: NDArray[np.float64]) -> list[Exact]:
    (left, left_unit), (right, right_unit) = _whole_numbers(a), _whole_numbers(b)
    unit = Fraction(2) ** (left_unit + right_unit)
    totals: list[Exact] = [total * unit if total else 0.0 for total in np.ravel(left @ right)]
    if np.isfinite(a).all() and np.isfinite(b).all():
        return totals
    left, right = (np.where(np.isfinite(x), np.sign(x), x) for x in (a, b))
    specials = np.ravel((left[..., None] * right[..., None, :, :]).sum(-2)).tolist()
    return [x if math.isfinite(y) else y for x, y in zip(totals, specials, strict=True)]


def _multiply(x: Exact, y: Exact) -> Exact:
    if isinstance(x, Fraction) and isinstance(y, Fraction):
        return x * y
    return math.prod(z if isinstance(z, float) else 1.0 if z > 0 else -1.0 for z in (x, y))


def _add(x: Exact, y: Exact) -> Exact:
    if isinstance(x, Fraction) and isinstance(y, Fraction):
        return x + y or 0.0
    if isinstance(x, float) and isinstance(y, float):
        return x + y
    number, other = (x, y) if isinstance(x, Fraction) else (y, x)
    return number if other == 0 else other


def _add_scaled(scale: Number, z: Number, addend: Number) -> Number:
    if len(scale) == 2 and scale[1] != 0:
        crossed = [_multiply(-scale[1], z[1]), _multiply(scale[1], z[0])]
        addend = list(map(_add, crossed, addend))
    return [_add(_multiply(scale[0], part), other) for part, other in zip(z, addend, strict=True)]


@ignoring_float_errors()
def gemm(
    a: NDArray[Any], b: NDArray[Any], c: ArrayLike = 0, alpha: ArrayLike = 1, beta: ArrayLike = 0
) -> list[Exact]:
    """For matrices, or batches of them, of one inexact dtype. With the defaults it is `matmul`."""
    left, right = _parts(a), _parts(b)
    if len(left) == 2:
        rows = np.concatenate(left, -1)
        columns = [np.concatenate(x, -2) for x in ([right[0], -right[1]], right[::-1])]
        totals = [_real_totals(rows, x) for x in columns]
    else:
        totals = [_real_totals(*left, *right)]

    wide = dtypes.accumulator(a.dtype)
    first, second = (exact_elements(np.asarray(x).astype(wide)) for x in (alpha, beta))
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    addends = map(exact_elements, _parts(np.broadcast_to(c, shape).astype(a.dtype)))
    nothing = [-0.0] * len(totals)
    results = [
        _add_scaled(first, total, _add_scaled(second, z, nothing) if any(second) else nothing)
        for total, z in zip(zip(*totals, strict=True), zip(*addends, strict=True), strict=True)
    ]
    return [result[part] for part in range(len(totals)) for result in results]


@ignoring_float_errors()
def rounded(exact: Sequence[Exact], dtype: DType) -> NDArray[Any]:
    """What an oracle gave, as a flat array of an inexact dtype."""
    values = np.array([round_once(x, format_of(dtype)) for x in exact], np.float64)
    if dtype not in dtypes.COMPLEX:
        return values.astype(dtype)
    result = np.zeros(len(values) // 2, dtype)
    result.real, result.imag = values.reshape(2, -1)
    return result
