"""NumPy broadcasting for primitives: result shapes, batching, and cotangents."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ops.core import sharding, views
from jax_ops.core.layout import Shape
from jax_ops.core.registry import call
from jax_ops.core.views import Layouts, Operand


def broadcast_shapes(name: str, shapes: Sequence[Shape]) -> Shape:
    try:
        return lax.broadcast_shapes(*shapes)
    except (TypeError, ValueError):
        shown = " and ".join(map(str, shapes))
        raise ValueError(f"jax_ops.{name}: shapes {shown} do not broadcast") from None


def vary_alike(operands: Sequence[Array]) -> list[Array]:
    """Under `shard_map`, makes every operand vary over the mesh axes that any of them does."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in operands]
    union = frozenset().union(*varying)
    return [
        x if axes == union else lax.pcast(x, tuple(union - axes), to="varying")
        for x, axes in zip(operands, varying, strict=True)
    ]


def align_batch_axes(
    bases: Sequence[Array], layouts: Layouts, axes: Sequence[int | None]
) -> tuple[list[Operand], int]:
    """Views of the operands with their batch axes lined up, and where those then are.

    That is where a plain operand of full rank has its own, so that it is still read in order.
    """
    fronts = list(map(views.batched, bases, layouts, axes))
    rank = max(x.ndim for x in fronts)
    leads = [
        axis
        for x, layout, axis in zip(fronts, layouts, axes, strict=True)
        if axis is not None and layout is None and x.ndim == rank
    ]
    target = leads[0] if leads else 0
    order = [*range(1, target + 1), 0, *range(target + 1, rank)]
    return [
        base if jnp.ndim(base) == 0 and not layout else _pad_rank(x, rank).transpose(order)
        for base, layout, x in zip(bases, layouts, fronts, strict=True)
    ], target


def _pad_rank(batch: views.View, rank: int) -> views.View:
    return batch[(slice(None), *[None] * (rank - batch.ndim))]


def unbroadcast(cotangent: Array, shape: tuple[int, ...]) -> Array:
    """Sums over the axes that an operand of this shape was broadcast along."""
    if cotangent.shape == shape:
        return cotangent
    padded = (1,) * (cotangent.ndim - len(shape)) + shape
    axes = [axis for axis, length in enumerate(padded) if length != cotangent.shape[axis]]
    return sharding.reshape(call("sum", cotangent, axes) if axes else cotangent, shape)
