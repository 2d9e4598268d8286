"""What sums should be: exact rationals rounded once, and the order of a cumulative sum."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jax_ops.checks import samples
from jax_ops.checks.accuracy import product_model
from jax_ops.checks.accuracy.formats import Format, format_of, ignoring_float_errors, split_parts
from jax_ops.checks.trials import ArrayOp, Trial, product_trial
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

Exact = Fraction | float  # A float is a zero, an infinity or NaN.

BOUNDS = {"sum": 0.5, "mean": 0.5, "segment_sum": 0.5, "cumsum": 0.0, "matmul": 0.0, "gemm": 0.0}
_UNIT = 1074  # Every float is a whole number of 2^-1074.
_GROUP = 16


@ignoring_float_errors()
def exact_sum(terms: NDArray[Any]) -> Exact:
    """Of a vector of real numbers."""
    if terms.dtype not in dtypes.FLOATS:
        return Fraction(sum(terms.tolist())) or 0.0
    wide = terms.astype(np.float64)
    if not np.isfinite(wide).all():
        return float(wide[~np.isfinite(wide)].sum())
    ratios = map(float.as_integer_ratio, wide.tolist())
    total = sum(top << (_UNIT + 1 - bottom.bit_length()) for top, bottom in ratios)
    return Fraction(total, 2**_UNIT) or (-0.0 if wide.size and np.signbit(wide).all() else 0.0)


def _ulp(value: Fraction, to: Format) -> Fraction:
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent += abs(value) >= Fraction(2) ** exponent
    return Fraction(2) ** max(exponent - to.precision, to.min_exponent)


def round_once(value: Exact, to: Format) -> float:
    if isinstance(value, Fraction):
        size = abs(round(value / _ulp(value, to))) * _ulp(value, to)
        value = (math.inf if size > to.largest else float(size)) * (1 if value > 0 else -1)
    return float(to.overflowed(np.array(value)))


def rounded_rows(rows: NDArray[Any], dtype: DType, mean: bool = False) -> NDArray[Any]:
    """The exact sum or mean along the last axis, rounded once to an inexact dtype."""
    to, (*shape, length) = format_of(dtype), rows.shape
    result = np.zeros(shape, dtype)
    parts = [(result.real, rows.real), (result.imag, rows.imag)]
    for part, terms in parts[: 1 + (dtype in dtypes.COMPLEX)]:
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


def _error(got: float, exact: Exact, to: Format) -> float:
    wanted = round_once(exact, to)
    if isinstance(exact, float) or not math.isfinite(wanted) or not math.isfinite(got):
        return 0.0 if got.hex() == wanted.hex() else math.inf
    error = abs(Fraction(got) - exact) / _ulp(exact, to)
    return float(error) if error < 2**1000 else math.inf


def _trials(op: ArrayOp, dtype: DType, count: int) -> Iterator[tuple[NDArray[Any], Trial]]:
    """Rows of hard terms, and a call that sums each."""
    for length in (2, 3, 7, 100, 3000):
        rows = samples.hard_terms(dtype, max(count // length, 8), length)
        if op.name == "segment_sum":
            ids = np.tile(np.arange(len(rows), dtype=np.int32), length)
            yield rows, Trial([rows.T.ravel(), ids], {"num_segments": len(rows)})
        else:
            yield rows, Trial([rows], {"axis": 1})


def _worst_product_errors(
    op: ArrayOp, dtype: DType, count: int, functions: Sequence[Callable[..., Any]]
) -> tuple[int, list[float]]:
    to, terms, worst = format_of(dtype), 0, [0.0] * len(functions)
    for inner, columns in ((5, 3), (300, 17), (700, 1), (2400, 2)):
        rows = max(count // (inner * columns), 2)
        trial = product_trial(dtype, (rows, inner), (inner, columns), scaled=op.name == "gemm")
        terms += rows * inner * columns
        wanted = np.ravel(split_parts(product_model.gemm(*trial.operands, **trial.options)))
        exact = [Fraction(x) if x and math.isfinite(x) else x for x in wanted.tolist()]
        for k, function in enumerate(functions):
            got = np.ravel(split_parts(np.asarray(trial.bound(function)(*trial.operands))))
            worst[k] = max(worst[k], *map(_error, got.tolist(), exact, [to] * len(exact)))
    return terms, worst


@ignoring_float_errors()
def worst_errors(
    op: ArrayOp, dtype: DType, count: int, functions: Sequence[Callable[..., Any]]
) -> tuple[int, list[float]]:
    """The number of terms, and each function's worst error in ULP.

    That is from the exact value or, for `cumsum` and the products, from the result of their order.
    """
    if op.name in ("matmul", "gemm"):
        return _worst_product_errors(op, dtype, count, functions)
    to, terms, worst = format_of(dtype), 0, [0.0] * len(functions)
    for rows, trial in _trials(op, dtype, count):
        terms += rows.size
        results = [np.asarray(trial.bound(function)(*trial.operands)) for function in functions]
        for part in (np.real, np.imag)[: 1 + (dtype in dtypes.COMPLEX)]:
            if op.name == "cumsum":
                exact = [exact_sum(x) for x in part(ordered_cumsum(rows))[:, -1:]]
            else:
                divisor = rows.shape[1] if op.name == "mean" else 1
                exact = [exact_sum(row) / divisor for row in part(rows)]
            for k, result in enumerate(results):
                last = part(result).reshape(len(rows), -1)[:, -1].astype(np.float64).tolist()
                worst[k] = max(worst[k], *map(_error, last, exact, [to] * len(rows)))
    return terms, worst
