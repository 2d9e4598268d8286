"""The row functions, as docs/rows.md describes them."""

from __future__ import annotations  # So that help() shows the names of aliases.

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import Array
from jax.typing import ArrayLike

from jax_ops.core import dtypes, promotion, sharding, views
from jax_ops.core.layout import Shape
from jax_ops.core.operands import checked_axes, checked_operand, constant_axes, promoted
from jax_ops.core.registry import ROWS
from jax_ops.core.views import ArrayOrView, Operand
from jax_ops.ops.define import INLINE, array_op
from jax_ops.ops.reductions import Axis
from jax_ops.primitives.autodiff import cast
from jax_ops.primitives.reduce import Axes, kept_axes
from jax_ops.primitives.rows import ROW_KINDS
from jax_ops.primitives.rows_calls import REDUCTIONS, Mode, Role, per_row

__all__ = ["log_softmax", "logsumexp", "softmax", "standardize", "std", "var", "vector_norm"]

_Function = TypeVar("_Function", bound=Callable[..., Array])


def _row_op(scope: str = "", absolute_below: float = 0.0) -> Callable[[_Function], _Function]:
    derivatives = (
        "For a tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, "
        f"or {ROWS.float64_derivative:g} in float64."
    )
    scope = f"{scope} {derivatives}".lstrip()
    bound = dataclasses.replace(ROWS, scope=scope, absolute_below=absolute_below)
    return array_op("rows", bound, refuses=dtypes.COMPLEX)


@_row_op()
def softmax(x: ArrayOrView, axis: Axis = -1, where: ArrayOrView | None = None) -> Array:
    """exp(x) / sum(exp(x)), along some axes.

    Args:
      x: an array or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      where: bools that broadcast to x. An element where it is False is left out, and gives 0.
    """
    return _call("softmax", x, axis, where)


@_row_op()
def log_softmax(x: ArrayOrView, axis: Axis = -1, where: ArrayOrView | None = None) -> Array:
    """x - log(sum(exp(x))), along some axes. It does not cancel for a confident class.

    Args:
      x: an array or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      where: bools that broadcast to x. An element where it is False is left out, and gives -inf.
    """
    return _call("log_softmax", x, axis, where)


@_row_op("If the greatest element is negative, a result under 1 in size is measured in ULP of 1.")
def logsumexp(
    a: ArrayOrView, axis: Axis = None, *, keepdims: bool = False, where: ArrayOrView | None = None
) -> Array:
    """log(sum(exp(a))), along some axes. It is -inf if there are no elements.

    Args:
      a: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to a. An element where it is False is left out.
    """
    return _call("logsumexp", a, axis, where, keepdims)


@_row_op("A derivative under 1 / sqrt(var + epsilon) is measured in ULP of that.", absolute_below=1)
def standardize(
    x: ArrayOrView, axis: Axis = -1, *, epsilon: ArrayLike = 1e-5, where: ArrayOrView | None = None
) -> Array:
    """(x - mean(x)) / sqrt(var(x) + epsilon), along some axes.

    Args:
      x: an array or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      epsilon: a number, or an array with one for each row. It is rounded to float32, unless the
        result is float64.
      where: bools that broadcast to x. An element where it is False is left out of the mean and
        the variance, but is standardized by them too.
    """
    return _call("standardize", x, axis, where, constant=epsilon)


@_row_op()
def var(
    a: ArrayOrView,
    axis: Axis = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: ArrayOrView | None = None,
) -> Array:
    """sum((a - mean(a))^2) / (n - ddof), along some axes. It is NaN unless n is over ddof.

    Args:
      a: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      ddof: what is taken from the number of elements, n. With 1, the estimate is unbiased.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to a. An element where it is False is left out.
    """
    return _call("var", a, axis, where, keepdims, ddof)


@_row_op()
def std(
    a: ArrayOrView,
    axis: Axis = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: ArrayOrView | None = None,
) -> Array:
    """The square root of `var`, even where that would overflow or underflow.

    Args:
      a: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      ddof: what is taken from the number of elements, as in `var`.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to a. An element where it is False is left out.
    """
    return _call("std", a, axis, where, keepdims, ddof)


@_row_op()
def vector_norm(
    x: ArrayOrView,
    /,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    where: ArrayOrView | None = None,
) -> Array:
    """sqrt(sum(x^2)), along some axes, even where the squares would overflow or underflow.

    Args:
      x: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to x. An element where it is False is left out.
    """
    return _call("vector_norm", x, axis, where, keepdims)


def _call(
    name: str, x: Any, axis: Any, where: Any, keepdims: bool = False, constant: Any = 0
) -> Array:
    if type(constant) is int and constant == 0:
        constant = None
    elif constant is None:
        raise TypeError(f"jax_ops.{name}: {_label(name)} must be a number, not None")
    result: Array = _rows(x, where, constant, name, constant_axes(name, axis), keepdims)
    return result


def _label(name: str) -> str:
    return "epsilon" if name == "standardize" else "ddof"


def _real(name: str, x: Any) -> Operand:
    operand = checked_operand(name, x)
    if operand.dtype in dtypes.COMPLEX:
        raise TypeError(f"jax_ops.{name}: does not accept {operand.dtype}")
    return operand


def _broadcast(name: str, label: str, x: Operand, shape: Shape) -> Operand:
    try:
        return views.view(x).broadcast_to(shape)
    except ValueError:
        raise ValueError(
            f"jax_ops.{name}: {label} of shape {x.shape} does not broadcast to {shape}"
        ) from None


# `jit` makes an eager call cheap.
@functools.partial(jax.jit, static_argnums=(3, 4, 5), inline=INLINE)
def _rows(x: Any, where: Any, constant: Any, name: str, axis: Axes | None, keepdims: bool) -> Array:
    x = _real(name, x)
    shape, axes = x.shape, checked_axes(name, axis, x.ndim)
    dtype, _ = promoted(name, promotion.inexact, [x])
    operands = {Role.INPUT: x}
    if where is not None:
        mask = checked_operand(name, where)
        if mask.dtype != dtypes.BOOL:
            raise TypeError(f"jax_ops.{name}: where must be bools, not {mask.dtype}")
        operands[Role.MASK] = _broadcast(name, "where", mask, shape)
    if constant is not None:
        constant = views.materialize(_real(name, constant))
        if name == "standardize" and not constant.weak_type:
            dtype, _ = promoted(name, promotion.inexact, [dtype, constant])
        constant = cast(constant, dtypes.accumulator(dtype))
        operands[Role.CONSTANT] = _broadcast(name, _label(name), constant, per_row(shape, axes))
    operands[Role.INPUT] = cast(x, dtype)

    if not axes:  # Each element is a row.
        operands = {role: views.view(x)[..., None] for role, x in operands.items()}
    result = ROW_KINDS[name, Mode.VALUE].apply_to(operands, axes or (len(shape),))
    if name in REDUCTIONS:
        kept = tuple(shape[axis] for axis in kept_axes(len(shape), axes))
        shape = per_row(shape, axes) if keepdims else kept
    return sharding.reshape(result, shape)
