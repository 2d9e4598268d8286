"""Checks on what a user passes to an op. Each error starts with the op's name."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax_ops.core import dtypes, promotion, views
from jax_ops.core.views import Operand


def promoted(name: str, rule: promotion.Rule, operands: Sequence[Any]) -> promotion.Promoted:
    try:
        return rule([x.base if isinstance(x, views.View) else x for x in operands])
    except ValueError as error:  # JAX will not mix these dtypes.
        raise type(error)(f"jax_ops.{name}: {error}") from None


def checked_operand(name: str, x: Any) -> Operand:
    operand = views.as_operand(name, x)
    check_supported(name, operand.dtype)
    return operand


def check_supported(name: str, dtype: Any) -> None:
    if not isinstance(dtype, np.dtype) or dtype not in dtypes.ALL:
        supported = ", ".join(dtype.name for dtype in dtypes.ALL)
        raise TypeError(f"jax_ops.{name}: {dtype} is not supported; the dtypes are {supported}")


def constant_integer(name: str, label: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(
            f"jax_ops.{name}: {label} must be a constant integer, not {value!r}"
        ) from None


def constant_axes(name: str, axis: Any) -> tuple[int, ...] | None:
    """One axis or several, as a tuple that `jit` can hash."""
    if axis is None:
        return None
    is_sequence = type(axis) is not int and np.iterable(axis)
    return tuple(constant_integer(name, "axis", a) for a in (axis if is_sequence else [axis]))


def checked_axes(name: str, axes: tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    for axis in axes:
        if not -rank <= axis < rank:
            raise ValueError(f"jax_ops.{name}: axis {axis} is out of bounds for rank {rank}")
    distinct = sorted({axis % rank for axis in axes})
    if len(distinct) < len(axes):
        raise ValueError(f"jax_ops.{name}: axes {axes} name an axis twice")
    return tuple(distinct)
