"""The primitives of `segment_sum` and of its transpose, which looks up a row for each id.

Both take an array and its ids. Their first `mapped` axes come from `vmap`, and hold separate
problems. With one such axis, of length 2, and `count` = 7 segments:

    data   (2, 100, 3)      ids  (2, 100)      table  (2, 7, 3)

`segment_sum` takes the data to the table, and `segment_rows` the table to the shape of the data.
The last axes, here one of length 3, are those of a row.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops import reference
from jax_ops.core import sharding, views
from jax_ops.core.layout import Shape
from jax_ops.core.views import Layouts, View
from jax_ops.lowering import partition
from jax_ops.lowering.calls import Encoded
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives.kind import Caller, Kind, Params, Signature
from jax_ops.primitives.reduce import scratch_for_sharing

_INT32_MAX = 2**31 - 1


def as_ids(ids: Array, count: int) -> Array:
    """As int32, or as int64 if need be. Unsigned ids that wrap around were out of range anyway."""
    is_long = not jax.export.is_symbolic_dim(count) and count > _INT32_MAX
    return ids.astype(np.int64 if is_long or ids.dtype.itemsize == 8 else np.int32)


class _Segments(Kind):
    """What the two primitives share. Only fusion gives them a view of the ids, while lowering."""

    takes_indices = True

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        if autodiff.is_zero(cotangent) or params["count"] == 0:
            return [None, None]
        layout, _ = params.pop("layouts")
        other = _ROWS if self is SEGMENT_SUM else SEGMENT_SUM
        moved = other.apply(views.join([cotangent, bases[1]], (None, None)), **params)
        return [autodiff.operand_cotangent(moved, bases[0], layout), None]

    def batch(
        self, bases: Sequence[Array], axes: Sequence[Any], /, layouts: Layouts, **params: Any
    ) -> tuple[Array, int]:
        x, ids = views.batched(bases[0], layouts[0], axes[0]), jnp.asarray(bases[1])
        if axes[1] is not None:
            ids = jnp.moveaxis(ids, axes[1], 0)
            x = x.broadcast_to((ids.shape[0], *x.shape[1:]))
            return self.apply([x, ids], count=params["count"], mapped=params["mapped"] + 1), 0

        # With the same ids for all, the batch becomes the first axis of each row.
        in_data, in_table = ids.ndim, params["mapped"] + 1
        given, made = (in_data, in_table) if self is SEGMENT_SUM else (in_table, in_data)
        x = x.transpose([*range(1, given + 1), 0, *range(given + 1, x.ndim)])
        return self.apply([x, ids], **params), made


class _SegmentSum(_Segments):
    target = targets.SEGMENT_SUM
    has_scratch = True

    def signature(self, shapes: Sequence[Shape], /, count: int, mapped: int) -> Signature:
        data, ids = shapes[:2]
        shape = (*data[:mapped], count, *data[len(ids) :])
        of_ids = [*range(mapped), *[None] * (len(ids) - mapped)]
        return Signature(shape, [[*of_ids, *range(mapped + 1, len(shape))], of_ids])

    def encode(self, operands: Sequence[View], /, *_: Any, **params: Any) -> Encoded:
        """For one problem, whose ids are a plain array."""
        data = operands[0]
        return Encoded(data.layout.words(), scratch_bytes=scratch_for_sharing(data.size))

    def reference(self, data: Array, ids: Array, count: int, mapped: int) -> Array:
        return _as_one_problem(lambda *rest: reference.segment_sum(data, *rest), ids, count, mapped)

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        data, ids = operands

        def function(ids: Array, count: int) -> Array:
            if caller.devices == 1:
                return _call(caller, data, ids, count, split=0)
            return _call_cut_by_row(caller, data, ids, count)

        return [_as_one_problem(function, views.rearrange(ids), **params)]


def _as_one_problem(
    function: Callable[[Array, int], Array], ids: Array, count: int, mapped: int
) -> Array:
    """Each problem gets segments of its own, among those of one `function(ids, count)`."""
    if not mapped:
        return function(ids, count)
    problems = ids.shape[:mapped]
    size = math.prod(problems)
    ids = as_ids(ids, size * count)
    firsts = (lax.iota(ids.dtype, size) * count).reshape(problems)
    shifted = ids + lax.broadcast_in_dim(firsts, ids.shape, range(mapped))
    table = function(jnp.where((ids >= 0) & (ids < count), shifted, -1), size * count)
    return table.reshape((*problems, count, *table.shape[1:]))


def _call(caller: Caller, data: View, ids: Array, count: int, split: int) -> Array:
    indices = [ids]
    if caller.on_gpu:  # XLA sorts the ids, so that each segment is a range of `order`.
        if not jax.export.is_symbolic_dim(ids.size) and ids.size > _INT32_MAX:
            raise ValueError(f"jax_ops.segment_sum: a GPU takes under 2^31 ids, not {ids.size}")
        flat = sharding.reshape(ids, [ids.size])
        positions = jnp.zeros_like(flat, np.int32) + lax.iota(np.int32, flat.size)
        in_order, order = lax.sort((flat, positions), num_keys=1, is_stable=False)
        indices = [in_order.reshape(ids.shape), order]
    return caller.call([data, *map(views.view, indices)], {"count": count, "mapped": 0}, split)[0]


def _call_cut_by_row(caller: Caller, data: View, ids: Array, count: int) -> Array:
    """Lets XLA cut the call along the axes of a row.

    It cuts the same leading axes of every buffer. The table starts with its segments, which must
    stay whole, so the data's base gets an axis of length 1 there, and then the axes of a row.
    """
    row_axes, free = partition.free_first(data, range(ids.ndim, data.ndim))
    turned = data.transpose([*row_axes, *range(ids.ndim)])
    cut = 1 + free if free else 0
    (spread,), split = partition.spread([turned[None]], cut, caller.devices, max(ids.ndim, 1))
    row_rank = spread.ndim - 1 - ids.ndim
    terms = spread[0].transpose([*range(row_rank, row_rank + ids.ndim), *range(row_rank)])
    table = _call(caller, terms, ids, count, split).reshape((count, *turned.shape[: len(row_axes)]))
    return table.transpose(np.argsort([-1, *row_axes]))


class _SegmentRows(_Segments):
    """It only copies, so XLA does the work, and it has no call of its own."""

    def signature(self, shapes: Sequence[Shape], /, count: int, mapped: int) -> Signature:
        table, ids = shapes
        shape = (*ids, *table[mapped + 1 :])
        of_table = [*range(mapped), None, *range(len(ids), len(shape))]
        return Signature(shape, [of_table, range(len(ids))])

    def reference(self, table: Array, ids: Array, count: int, mapped: int) -> Array:
        if mapped:
            return jax.vmap(lambda x, i: self.reference(x, i, count, mapped - 1))(table, ids)
        return table.at[ids].get(mode="fill", fill_value=0, wrap_negative_indices=False)

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        table, ids = operands

        def look_up(base: Array) -> Array:
            whole = views.rearrange(View(base, table.layout))
            return self.reference(whole, views.rearrange(ids), **params)

        return [partition.on_bits(look_up, table.base)]


SEGMENT_SUM, _ROWS = _SegmentSum("segment_sum"), _SegmentRows("segment_rows")
