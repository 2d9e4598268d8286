"""Products, sums, scatters and orderings, in strict mode."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jax_ops.checks import samples
from jax_ops.checks.entry import Trial
from jax_ops.checks.strict import StrictEntry
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

# XLA moves and compares bfloat16 in ways of its own, so it stands for the narrow floats.
_REAL = (dtypes.NARROW[2], dtypes.FLOAT32, dtypes.FLOAT64)
_REAL_AND_COMPLEX = (*_REAL, dtypes.COMPLEX[0])


def _uniform(dtype: DType, *shape: int, stream: int = 0) -> NDArray[Any]:
    return samples.uniform(dtype, -2, 2, math.prod(shape), stream).reshape(shape)


def _digested_dots(dtype: DType) -> Iterator[Trial]:
    """The second has a batch, and two contracted axes whose order is not that of the arrays."""
    matrices = [_uniform(dtype, 9, 531), _uniform(dtype, 531, 7, stream=1)]
    yield Trial(matrices, {"dimension_numbers": (((1,), (0,)), ((), ()))})
    tensors = [_uniform(dtype, 3, 20, 5, 17), _uniform(dtype, 17, 3, 4, 20, stream=1)]
    yield Trial(tensors, {"dimension_numbers": (((3, 1), (0, 3)), ((0,), (1,)))})


def _timed_dots(dtype: DType) -> Iterator[Trial]:
    tensors = [_uniform(dtype, 16, 256, 64, stream=stream) for stream in (0, 1)]
    numbers = (((2,), (2,)), ((0,), (0,)))
    yield Trial(tensors, {"dimension_numbers": numbers}, "16x256x64, by its transpose")


def _digested_rows(dtype: DType) -> Iterator[Trial]:
    """Hard terms have ties, subnormals, zeros of both signs, infinities and NaN."""
    for rows, length in ((32, 9), (8, 300)):
        yield Trial([samples.hard_terms(dtype, rows, length)])


def _timed_rows(dtype: DType) -> Iterator[Trial]:
    yield Trial([_uniform(dtype, 256, 1024)], label="256x1024, axis 1")


def _scatter_rows(scatter: Callable[..., Array], x: Array, rows: Array, updates: Array) -> Array:
    """Update i goes to the row `rows[i]` of x, and is dropped if there is no such row."""
    numbers = lax.ScatterDimensionNumbers((1,), (0,), (0,))
    return scatter(x, rows[:, None], updates, numbers, mode="drop")


def _digested_scatters(dtype: DType) -> Iterator[Trial]:
    for count, updates in ((5, 200), (100, 60)):
        rows = samples.uniform(dtypes.INT32, -2, count + 2, updates, stream=1)
        x = samples.hard_terms(dtype, 8, count, stream=20).T
        yield Trial([x, rows, samples.hard_terms(dtype, 8, updates).T])


def _timed_scatters(dtype: DType) -> Iterator[Trial]:
    for count, updates, width in ((1000, 1_000_000, 1), (10_000, 30_000, 128)):
        rows = samples.uniform(dtypes.INT32, 0, count, updates, stream=1)
        operands = [_uniform(dtype, count, width), rows, _uniform(dtype, updates, width, stream=2)]
        yield Trial(operands, label=f"{updates}x{width} to {count}")


def _digested_factors(dtype: DType) -> Iterator[Trial]:
    """Hard terms alone would soon overflow, which hides the order of the later ones."""
    near_one = samples.uniform(dtype, 0.55, 0.85, 8 * 21, stream=1).reshape(8, 21)
    yield Trial([np.concatenate([samples.hard_terms(dtype, 8, 21), near_one])])


def _timed_factors(dtype: DType) -> Iterator[Trial]:
    """Their moduli are near 1, so the products stay in range."""
    low, high = (0.7, 0.714) if dtype in dtypes.COMPLEX else (0.99, 1.01)
    factors = samples.uniform(dtype, low, high, 256 * 1024)
    yield Trial([factors.reshape(256, 1024)], label="256x1024, axis 1")


def _sum_by_reducer(x: Array) -> Array:
    """JAX would know `lax.add` itself, and bind `reduce_sum`."""
    total: Array = lax.reduce(x, np.zeros((), x.dtype), lambda a, b: lax.add(a, b), (1,))
    return total


def _digested_rivals(dtype: DType) -> Iterator[Trial]:
    rows = samples.uniform(dtypes.INT32, -2, 7, 40, stream=1)
    updates = next(_digested_factors(dtype)).operands[0].T
    yield Trial([_uniform(dtype, 5, 16), rows, np.concatenate([updates, updates[:19]])])


def _timed_rivals(dtype: DType) -> Iterator[Trial]:
    rows = samples.uniform(dtypes.INT32, 0, 1000, 30_000, stream=1)
    for width in (1, 32):
        operands = [_uniform(dtype, 1000, width), rows, _uniform(dtype, 30_000, width, stream=2)]
        yield Trial(operands, label=f"30000x{width} to 1000")


def _scatter_entry(name: str, scatter: Callable[..., Array], *types: DType) -> StrictEntry:
    function = functools.partial(_scatter_rows, scatter)
    return StrictEntry(name, function, types, _digested_rivals, _timed_rivals)


# Each dtype costs a compilation, and these rules are the same for all of a kind.
_NARROW_AND_WIDE = (dtypes.NARROW[2], dtypes.FLOAT32)
_OF_EACH_KIND = (*_NARROW_AND_WIDE, dtypes.COMPLEX[1])

_ON_FACTORS = (_digested_factors, _timed_factors)
_ON_ROWS = (_digested_rows, _timed_rows)
_ON_SCATTERS = (_digested_scatters, _timed_scatters)

ENTRIES = [
    StrictEntry("dot_general", lax.dot_general, _REAL_AND_COMPLEX, _digested_dots, _timed_dots),
    StrictEntry("reduce_sum", lambda x: lax.reduce_sum(x, (1,)), _REAL_AND_COMPLEX, *_ON_ROWS),
    StrictEntry("reduce_max", lambda x: lax.reduce_max(x, (1,)), _REAL, *_ON_ROWS),
    StrictEntry("reduce_min", lambda x: lax.reduce_min(x, (1,)), _REAL, *_ON_ROWS),
    StrictEntry("lax.cumsum", lambda x: lax.cumsum(x, 1), _REAL_AND_COMPLEX, *_ON_ROWS),
    StrictEntry("argmax", lambda x: lax.argmax(x, 1, np.int32), _REAL, *_ON_ROWS),
    StrictEntry("argmin", lambda x: lax.argmin(x, 1, np.int32), _REAL, *_ON_ROWS),
    StrictEntry("sort", lax.sort, _REAL_AND_COMPLEX, *_ON_ROWS),
    StrictEntry("top_k", lambda x: lax.top_k(x, 4), _REAL, *_ON_ROWS),
    StrictEntry("scatter", functools.partial(_scatter_rows, lax.scatter), _REAL, *_ON_SCATTERS),
    StrictEntry(
        "scatter-add",
        functools.partial(_scatter_rows, lax.scatter_add),
        _REAL_AND_COMPLEX,
        *_ON_SCATTERS,
    ),
    _scatter_entry("scatter-sub", lax.scatter_sub, dtypes.FLOAT32),
    _scatter_entry("scatter-mul", lax.scatter_mul, *_OF_EACH_KIND),
    _scatter_entry("scatter-max", lax.scatter_max, *_OF_EACH_KIND),
    _scatter_entry("scatter-min", lax.scatter_min, *_NARROW_AND_WIDE),
    StrictEntry("reduce_prod", lambda x: lax.reduce_prod(x, (1,)), _OF_EACH_KIND, *_ON_FACTORS),
    StrictEntry("reduce", _sum_by_reducer, _NARROW_AND_WIDE, *_ON_FACTORS),
    StrictEntry("cumprod", lambda x: lax.cumprod(x, 1), _OF_EACH_KIND, *_ON_FACTORS),
    StrictEntry("cummax", lambda x: lax.cummax(x, 1), _NARROW_AND_WIDE, *_ON_FACTORS),
    StrictEntry("cummin", lambda x: lax.cummin(x, 1), _NARROW_AND_WIDE, *_ON_FACTORS),
    StrictEntry("cumlogsumexp", lambda x: lax.cumlogsumexp(x, 1), _NARROW_AND_WIDE, *_ON_FACTORS),
    StrictEntry(
        "approx_top_k",
        lambda x: (lax.approx_max_k(x, 4), lax.approx_min_k(x, 4)),
        _NARROW_AND_WIDE,
        *_ON_FACTORS,
    ),
]
