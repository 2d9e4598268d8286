"""The primitive of `segment_sum`, with its rules.

It binds the base of the data, and an array of ids whose shape is that of the data's first axes.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import ad

from jax_ops import autodiff, dtypes, lowering, primitive, reduction, reference, targets, views
from jax_ops.broadcasting import replicated
from jax_ops.layout import Shape
from jax_ops.views import Layouts, Operand

_INT32_MAX = 2**31 - 1


def apply(data: Operand, ids: Array, count: int) -> Array:
    return primitive.bind(_SEGMENT_SUM, [data, ids], count=count)


def as_ids(ids: Array, count: int) -> Array:
    """As int32, or as int64 if need be. Unsigned ids that wrap around were out of range anyway."""
    is_long = not jax.export.is_symbolic_dim(count) and count > _INT32_MAX
    return ids.astype(np.int64 if is_long or ids.dtype.itemsize == 8 else np.int32)


def _result_shape(base: Any, ids: Any, layouts: Layouts, count: int) -> Shape:
    return (count, *reduction.layout_of(base, layouts).shape[ids.ndim :])


def _abstract_eval(base: Any, ids: Any, *, layouts: Layouts, count: int) -> Any:
    shape = _result_shape(base, ids, layouts, count)
    return replicated(base, shape).update(weak_type=False)


def _call_engine(
    operands: Sequence[Array], layouts: Layouts, count: int, scratch_bytes: int | None
) -> Array:
    base, ids, *_ = operands
    result = jax.ShapeDtypeStruct(_result_shape(base, ids, layouts, count), base.dtype)
    words = reduction.layout_of(base, layouts).words()
    return reduction.call_engine(
        "segment_sum", targets.SEGMENT_SUM, operands, words, result, scratch_bytes
    )


def _lower_for_cpu(base: Array, ids: Array, *, layouts: Layouts, count: int) -> Array:
    return _call_engine([base, ids], layouts, count, None)


def _lower_for_cuda(base: Array, ids: Array, *, layouts: Layouts, count: int) -> Array:
    """XLA sorts the ids, so that each segment is a range of `order`."""
    if not jax.export.is_symbolic_dim(ids.size) and ids.size > _INT32_MAX:
        raise ValueError(f"jax_ops.segment_sum: a GPU takes under 2^31 ids, not {ids.size}")
    flat = ids.ravel()
    positions = jnp.zeros_like(flat, np.int32) + lax.iota(np.int32, flat.size)
    in_order, order = lax.sort((flat, positions), num_keys=1, is_stable=False)
    scratch = reduction.scratch_for_sharing(math.prod(reduction.layout_of(base, layouts).shape))
    return _call_engine([base, in_order.reshape(ids.shape), order], layouts, count, scratch)


def _lower_to_reference(base: Array, ids: Array, *, layouts: Layouts, count: int) -> Array:
    data, _ = views.join([base, ids], layouts)
    return reference.segment_sum(views.rearrange(data), ids, count)


def _jvp(bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> tuple[Array, Any]:
    result = _SEGMENT_SUM.bind(*bases, **params)
    if result.dtype not in dtypes.INEXACT or autodiff.is_zero(tangents[0]):
        return result, autodiff.add_up([], result)
    return result, _SEGMENT_SUM.bind(tangents[0], bases[1], **params)


def _transpose(cotangent: Any, base: Any, ids: Array, *, layouts: Layouts, count: int) -> Any:
    if autodiff.is_zero(cotangent) or count == 0:
        return [None, None]
    rows = jnp.asarray(cotangent).at[ids]
    gathered = rows.get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return [autodiff.operand_cotangent(gathered, base, layouts[0]), None]


def _batch(
    bases: Sequence[Array], axes: Sequence[int | None], *, layouts: Layouts, count: int
) -> tuple[Array, int]:
    data, ids = views.batched(bases[0], layouts[0], axes[0]), jnp.asarray(bases[1])
    if axes[1] is None:  # The batch is one more axis of each segment.
        order = [*range(1, ids.ndim + 1), 0, *range(ids.ndim + 1, data.ndim)]
        return apply(data.transpose(order), ids, count), 1

    # Each member of the batch gets segments of its own.
    size = ids.shape[axes[1]]
    ids = as_ids(jnp.moveaxis(ids, axes[1], 0), size * count)
    shifted = ids + lax.broadcasted_iota(ids.dtype, ids.shape, 0) * count
    ids = jnp.where((ids >= 0) & (ids < count), shifted, -1)
    result = apply(data.broadcast_to((size, *data.shape[1:])), ids, size * count)
    return result.reshape((size, count, *result.shape[1:])), 0


_SEGMENT_SUM = reduction.define("segment_sum", _abstract_eval, _jvp, _batch)
lowering.register_functions(_SEGMENT_SUM, _lower_for_cpu, _lower_to_reference, cuda=_lower_for_cuda)
ad.primitive_transposes[_SEGMENT_SUM] = _transpose
