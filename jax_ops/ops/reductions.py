"""Reductions and cumulative sums, as docs/reductions.md describes them."""

from __future__ import annotations  # So that help() shows the names of aliases.

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from jax_ops.core import dtypes, promotion, views
from jax_ops.core.dtypes import DType
from jax_ops.core.operands import (
    check_supported,
    checked_axes,
    checked_operand,
    constant_axes,
    constant_integer,
)
from jax_ops.core.registry import EXACT, ORDERED
from jax_ops.core.views import ArrayOrView, Operand
from jax_ops.ops.define import INLINE, array_op
from jax_ops.primitives.autodiff import cast
from jax_ops.primitives.cumsum import CUMSUM
from jax_ops.primitives.reduce import REDUCTIONS, SUM, Axes
from jax_ops.primitives.segment_sum import SEGMENT_SUM, as_ids

__all__ = ["amax", "amin", "cumsum", "max", "mean", "min", "segment_sum", "sum"]

Axis = int | Sequence[int] | None


@array_op("reductions", EXACT)
def sum(
    x: ArrayOrView, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The sum of the elements along some axes. A float is the exact sum, rounded once to `dtype`.

    So no order, layout, cancellation or device changes it, and it overflows only if the exact sum
    does. Integers wrap.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them.
      dtype: the result's. By default it is that of x, but bools and short integers widen to the
        default integer.
      keepdims: whether the reduced axes stay in the result, with length 1.
    """
    return _call("sum", x, axis, dtype, keepdims)


@array_op("reductions", EXACT)
def mean(
    x: ArrayOrView, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The exact sum along some axes, over the number of its terms. It is NaN if there are none.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them.
      dtype: the result's. By default it is that of x, but bools and integers give a float.
      keepdims: whether the reduced axes stay in the result, with length 1.
    """
    return _call("mean", x, axis, dtype, keepdims)


@array_op("reductions", None, refuses=dtypes.COMPLEX)
def max(x: ArrayOrView, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The greatest element along some axes. It is NaN if any element is, and +0 is above -0.

    Ties share the derivative equally.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them. They must not be empty.
      keepdims: whether the reduced axes stay in the result, with length 1.
    """
    return _call("max", x, axis, None, keepdims)


@array_op("reductions", None, refuses=dtypes.COMPLEX)
def min(x: ArrayOrView, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The least element along some axes. It is NaN if any element is, and -0 is below +0.

    Ties share the derivative equally.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them. They must not be empty.
      keepdims: whether the reduced axes stay in the result, with length 1.
    """
    return _call("min", x, axis, None, keepdims)


amax, amin = max, min


@array_op("reductions", ORDERED)
def cumsum(x: ArrayOrView, axis: int | None = None) -> Array:
    """The running sum along an axis: result i is x[0] + ... + x[i].

    The order of the additions is that of docs/reductions.md, so a result depends only on the
    elements up to it. Floats narrower than float32 accumulate in float32, and each result is
    rounded once. Bools give the default integer.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis. None means that x is flattened first.
    """
    result: Array = _cumsum(x, None if axis is None else constant_integer("cumsum", "axis", axis))
    return result


@array_op("reductions", EXACT)
def segment_sum(data: ArrayOrView, segment_ids: ArrayLike, num_segments: int) -> Array:
    """Row i of the result is the sum of the rows of `data` whose id is i; exact, as `sum` is.

    Args:
      data: an array or a `View`. The result has its dtype.
      segment_ids: integers in any order, with the shape of the first axes of `data`. A row whose id
        is negative, or `num_segments` or more, is dropped.
      num_segments: the number of rows in the result, which must be a constant.
    """
    if not jax.export.is_symbolic_dim(num_segments):
        num_segments = constant_integer("segment_sum", "num_segments", num_segments)
    result: Array = _segment_sum(data, segment_ids, num_segments)
    return result


def _call(name: str, x: ArrayOrView, axis: Any, dtype: DTypeLike | None, keepdims: bool) -> Array:
    result: Array = _reduce(x, name, constant_axes(name, axis), dtype, keepdims)
    return result


def _default_integer(kind: type) -> DType:
    return np.dtype(jax.dtypes.canonicalize_dtype(kind))


def _result_dtype(name: str, given: DType, wanted: DTypeLike | None) -> DType:
    if wanted is not None:
        dtype: DType = jax.dtypes.canonicalize_dtype(wanted)
        check_supported(name, dtype)
        return dtype
    if name == "mean":
        return promotion.inexact([given])[0]
    if name == "sum" and given not in dtypes.INEXACT and given.itemsize < 8:
        return _default_integer(np.uint64 if given in dtypes.UNSIGNED else np.int64)
    return given


def _reduce_axes(name: str, x: Operand, axes: Axes, dtype: DType) -> Array:
    count = math.prod(x.shape[axis] for axis in axes)
    if name in ("max", "min"):
        if dtype in dtypes.COMPLEX:
            raise TypeError(f"jax_ops.{name}: does not accept {dtype}, which has no order")
        if count == 0:
            raise ValueError(f"jax_ops.{name}: axes {axes} of shape {x.shape} hold no elements")
    elif dtype in dtypes.COMPLEX and x.dtype not in dtypes.COMPLEX:
        real = _reduce_axes(name, x, axes, np.finfo(dtype).dtype)
        return cast(real, dtype)  # type: ignore[no-any-return]
    elif name == "mean" and dtype == dtypes.BOOL:
        raise TypeError("jax_ops.mean: there is no mean in bool")
    elif name == "mean" and (count == 0 or dtype in dtypes.INTEGERS):
        total = SUM.apply([x], axes=axes, dtype=dtype)
        return lax.div(total, jnp.asarray(count).astype(dtype))
    elif dtype == dtypes.BOOL and x.dtype in dtypes.COMPLEX:
        x = cast(x, dtype)
    return REDUCTIONS[name].apply([x], axes=axes, dtype=dtype)


# `jit` makes an eager call cheap.
@functools.partial(jax.jit, static_argnums=(1, 2, 3, 4), inline=INLINE)
def _reduce(
    x: ArrayOrView, name: str, axis: Axes | None, dtype: DTypeLike | None, keepdims: bool
) -> Array:
    x = checked_operand(name, x)
    axes = checked_axes(name, axis, x.ndim)
    result = _reduce_axes(name, x, axes, _result_dtype(name, x.dtype, dtype))
    return lax.expand_dims(result, axes) if keepdims else result


@functools.partial(jax.jit, static_argnums=1, inline=INLINE)
def _cumsum(x: ArrayOrView, axis: int | None) -> Array:
    x = checked_operand("cumsum", x)
    if axis is None or x.ndim == 0:
        x = views.view(x).reshape(x.size)
    (axis,) = checked_axes("cumsum", (axis or 0,), x.ndim)
    dtype = _default_integer(np.int64) if x.dtype == dtypes.BOOL else x.dtype
    return CUMSUM.apply([x], axis=axis, dtype=dtype)


@functools.partial(jax.jit, static_argnums=2, inline=INLINE)
def _segment_sum(data: ArrayOrView, segment_ids: ArrayLike, count: int) -> Array:
    data = checked_operand("segment_sum", data)
    ids = views.materialize(checked_operand("segment_sum", segment_ids))
    if ids.dtype not in dtypes.INTEGERS:
        raise TypeError(f"jax_ops.segment_sum: segment_ids must be integers, not {ids.dtype}")
    if data.shape[: ids.ndim] != ids.shape:
        raise ValueError(
            f"jax_ops.segment_sum: segment_ids of shape {ids.shape} do not match the first axes of "
            f"data of shape {data.shape}"
        )
    if count < 0:
        raise ValueError(f"jax_ops.segment_sum: num_segments must not be negative, but is {count}")
    return SEGMENT_SUM.apply([data, as_ids(ids, count)], count=count, mapped=0)
