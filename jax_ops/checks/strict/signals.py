"""Convolutions, ragged products, windows and Fourier transforms, in strict mode."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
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
_FULL_WIDTH = (dtypes.FLOAT32, dtypes.FLOAT64)


def _uniform(dtype: DType, *shape: int, stream: int = 0) -> NDArray[Any]:
    return samples.uniform(dtype, -2, 2, math.prod(shape), stream).reshape(shape)


def _convolution(dtype: DType, images: Any, kernel: Any, label: str = "", **options: Any) -> Trial:
    defaults = {
        "window_strides": (1, 1),
        "padding": ((1, 1), (1, 1)),
        "dimension_numbers": ("NHWC", "HWIO", "NHWC"),
    }
    operands = [_uniform(dtype, *images), _uniform(dtype, *kernel, stream=1)]
    return Trial(operands, defaults | options, label)


def _digested_convolutions(dtype: DType) -> Iterator[Trial]:
    """Even without the holes of its dilated axis, a window is longer than one chain."""
    options: dict[str, Any] = {
        "window_strides": (1, 2),
        "lhs_dilation": (2, 1),
        "feature_group_count": 2,
    }
    yield _convolution(dtype, (2, 4, 7, 180), (3, 3, 90, 6), rhs_dilation=(1, 2), **options)


def _timed_convolutions(dtype: DType) -> Iterator[Trial]:
    images = (16, 32, 32, 64)
    yield _convolution(dtype, images, (3, 3, 64, 64), "16x32x32x64, 3x3")
    yield _convolution(dtype, images, (3, 3, 1, 64), "depthwise", feature_group_count=64)
    yield _convolution(dtype, images, (4, 4, 64, 32), "transposed, 4x4", lhs_dilation=(2, 2))


def _ragged(dtype: DType, sizes: list[int], width: int, label: str = "") -> Iterator[Trial]:
    """Groups of rows, as in a mixture of experts; and groups of terms, as in its gradient."""
    rows, counts = _uniform(dtype, sum(sizes), width), np.array(sizes, np.int32)
    matrices = _uniform(dtype, len(sizes), width, width, stream=1)
    for name, other, inner, group_axes in [
        ("rows", matrices, ((1,), (1,)), [0]),
        ("terms", _uniform(dtype, *rows.shape, stream=1), ((0,), (0,)), []),
    ]:
        numbers = lax.RaggedDotDimensionNumbers((inner, ((), ())), [0], group_axes)
        yield Trial(
            [rows, other, counts], {"ragged_dot_dimension_numbers": numbers}, f"{label}{name}"
        )


_digested_ragged = functools.partial(_ragged, sizes=[5, 0, 290, 20], width=6)
_timed_ragged = functools.partial(
    _ragged, sizes=[100, 0, 900, 24, 300, 400, 74, 250], width=256, label="2048x256, 8 groups of "
)


def _digested_windows(dtype: DType) -> Iterator[Trial]:
    """Hard terms have ties, subnormals, zeros of both signs, infinities and NaN."""
    window = {"window_dimensions": (1, 2, 3), "window_strides": (1, 1, 2)}
    x = samples.hard_terms(dtype, 16, 60).reshape(16, 6, 10)
    yield Trial([x], window | {"padding": ((0, 0), (1, 0), (1, 1))})


def _timed_windows(dtype: DType) -> Iterator[Trial]:
    for taps in (2, 3):
        window = {"window_dimensions": (1, taps, taps, 1), "window_strides": (1, 2, 2, 1)}
        padding = ((0, 0), (0, taps - 2), (0, taps - 2), (0, 0))
        label = f"16x32x32x64, {taps}x{taps} by 2"
        yield Trial([_uniform(dtype, 16, 32, 32, 64)], window | {"padding": padding}, label)


def _pool(op: Callable[[Any, Any], Array], start: float, x: Array, **window: Any) -> Any:
    return lax.reduce_window(x, np.array(start, x.dtype), op, **window)


_sum_pool = functools.partial(_pool, lax.add, 0)
_max_pool = functools.partial(_pool, lax.max, -math.inf)
_min_pool = functools.partial(_pool, lax.min, math.inf)
_product_pool = functools.partial(_pool, lax.mul, 1)


def _gather(x: Array, **window: Any) -> Any:
    ones = (1,) * x.ndim
    return lax.select_and_gather_add_p.bind(
        lax.rev(x, (0,)),
        x,
        select_prim=lax.ge_p,
        base_dilation=ones,
        window_dilation=ones,
        **window,
    )


def _sources(x: Array, window: dict[str, Any]) -> Array:
    """Elements of x, one for each window."""
    shape = jax.eval_shape(functools.partial(_sum_pool, **window), x).shape
    return lax.slice(lax.rev(x, (0,)), [0] * x.ndim, shape)


def _scatter_add(x: Array, **window: Any) -> Any:
    return lax.select_and_scatter_add_p.bind(_sources(x, window), x, select_prim=lax.ge_p, **window)


def _scatter(x: Array, **window: Any) -> Any:
    one = np.ones((), x.dtype)
    select, scatter = (jax.make_jaxpr(op)(one, one).jaxpr for op in (lax.le, lax.mul))
    bodies = {"select_jaxpr": select, "scatter_jaxpr": scatter}
    return lax.select_and_scatter_p.bind(
        x, _sources(x, window), one, select_consts=(), scatter_consts=(), **bodies, **window
    )


def _transform(dtype: DType, kind: str, batch: int, *lengths: int) -> Trial:
    """`dtype` is that of the parts."""
    shape = [batch, *lengths]
    if kind == "IRFFT":
        shape[-1] = shape[-1] // 2 + 1
    if kind != "RFFT":
        dtype = np.promote_types(dtype, np.complex64)
    label = f"{kind} of {'x'.join(map(str, lengths))}" + (f", {batch} rows" if batch > 1 else "")
    return Trial([_uniform(dtype, *shape)], {"fft_type": kind, "fft_lengths": lengths}, label)


def _digested_transforms(dtype: DType) -> Iterator[Trial]:
    """Between them: each radix, the matrix, Bluestein's convolution, and odd and even signals."""
    yield _transform(dtype, "FFT", 2, 7 * 5 * 3 * 2 * 4)
    yield _transform(dtype, "IFFT", 2, 67 * 2)
    yield _transform(dtype, "RFFT", 2, 3, 11 * 8)
    yield _transform(dtype, "IRFFT", 2, 4, 24)
    yield _transform(dtype, "RFFT", 2, 9)
    yield _transform(dtype, "IRFFT", 2, 9)


def _timed_transforms(dtype: DType) -> Iterator[Trial]:
    for length in (1 << 10, 1 << 15, 1 << 20, 10_007):
        yield _transform(dtype, "FFT", 1, length)
    yield _transform(dtype, "FFT", 256, 1 << 10)
    yield _transform(dtype, "FFT", 1, 512, 512)
    yield _transform(dtype, "RFFT", 1, 1 << 16)
    yield _transform(dtype, "IRFFT", 1, 1 << 16)


_ON_CONVOLUTIONS = (_digested_convolutions, _timed_convolutions)
_ON_RAGGED = (_digested_ragged, _timed_ragged)
_ON_WINDOWS = (_digested_windows, _timed_windows)

ENTRIES = [
    StrictEntry(
        "conv_general_dilated", lax.conv_general_dilated, _REAL_AND_COMPLEX, *_ON_CONVOLUTIONS
    ),
    StrictEntry("ragged_dot_general", lax.ragged_dot_general, _REAL[:2], *_ON_RAGGED),
    StrictEntry("reduce_window_sum", _sum_pool, _REAL_AND_COMPLEX, *_ON_WINDOWS),
    StrictEntry("reduce_window_max", _max_pool, _REAL, *_ON_WINDOWS),
    StrictEntry("reduce_window_min", _min_pool, _REAL, *_ON_WINDOWS),
    StrictEntry("reduce_window", _product_pool, _REAL, *_ON_WINDOWS),
    StrictEntry("select_and_gather_add", _gather, _REAL, *_ON_WINDOWS),
    StrictEntry("select_and_scatter_add", _scatter_add, _REAL, *_ON_WINDOWS),
    StrictEntry("select_and_scatter", _scatter, _REAL[:2], *_ON_WINDOWS),
    StrictEntry("fft", lax.fft, _FULL_WIDTH, _digested_transforms, _timed_transforms),
]
