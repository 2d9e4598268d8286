"""NumPy broadcasting for primitives: result shapes, batching, and cotangents."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ops import _native
from jax_ops.dtypes import DType


def result_aval(name: str, avals: Sequence[Any], dtype: DType, weak_type: bool) -> Any:
    try:
        shape = lax.broadcast_shapes(*(aval.shape for aval in avals))
    except (TypeError, ValueError):
        shapes = " and ".join(str(aval.shape) for aval in avals)
        raise ValueError(f"jax_ops.{name}: shapes {shapes} do not broadcast") from None
    if len(shape) > _native.MAX_RANK:
        raise ValueError(
            f"jax_ops.{name}: rank {len(shape)} is over the limit of {_native.MAX_RANK}"
        )
    # The operand that is most like the result lends it its sharding.
    model = max(avals, key=lambda aval: (aval.shape == shape, aval.ndim))
    return model.update(shape=shape, dtype=dtype, weak_type=weak_type)


def vary_alike(operands: Sequence[Array]) -> list[Array]:
    """Under `shard_map`, makes every operand vary over the mesh axes that any of them does."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in operands]
    union = frozenset().union(*varying)
    return [
        x if axes == union else lax.pcast(x, tuple(union - axes), to="varying")
        for x, axes in zip(operands, varying, strict=True)
    ]


def align_batch_axes(
    operands: Sequence[Array], axes: Sequence[int | None]
) -> tuple[list[Array], int]:
    """Lines the batch axes up on that of the batched operand of highest rank, which is not moved.

    An operand without one gets an axis of length 1, which costs no copy.
    """
    rank = max(jnp.ndim(x) + (axis is None) for x, axis in zip(operands, axes, strict=True))
    batched = [
        (jnp.ndim(x), axis) for x, axis in zip(operands, axes, strict=True) if axis is not None
    ]
    lead_rank, lead_axis = max(batched, key=lambda entry: entry[0])
    target = lead_axis if lead_rank == rank else 0

    def align(x: Array, axis: int | None) -> Array:
        if jnp.ndim(x) == 0:
            return x
        if axis is None:
            x, axis = lax.expand_dims(x, [0]), 0
        missing = rank - jnp.ndim(x)
        return jnp.moveaxis(lax.expand_dims(x, range(missing)), axis + missing, target)

    return [align(x, axis) for x, axis in zip(operands, axes, strict=True)], target


def unbroadcast(cotangent: Array, shape: tuple[int, ...]) -> Array:
    """Sums over the axes that an operand of this shape was broadcast along."""
    if cotangent.shape == shape:
        return cotangent
    padded = (1,) * (cotangent.ndim - len(shape)) + shape
    axes = [axis for axis, length in enumerate(padded) if length != cotangent.shape[axis]]
    return (jnp.sum(cotangent, axes) if axes else cotangent).reshape(shape)
