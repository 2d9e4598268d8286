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
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.layout import Shape
from jax_ops.core.views import Layouts, View
from jax_ops.lowering import partition
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.native import targets
from jax_ops.primitives import autodiff, partial_sums
from jax_ops.primitives.kind import Caller, Kind, Params, Signature
from jax_ops.primitives.partial_sums import Form, Rounding
from jax_ops.primitives.reduce import SUM, scratch_for_sharing

_INT32_MAX = 2**31 - 1


def as_ids(ids: Array, count: int) -> Array:
    """Converts the ids to int32, or to int64 if they or the count of segments need that.

    An unsigned id that wraps around becomes negative, and was out of range anyway.
    """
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
        in_operand, in_result = (in_data, in_table) if self is SEGMENT_SUM else (in_table, in_data)
        x = x.transpose([*range(1, in_operand + 1), 0, *range(in_operand + 1, x.ndim)])
        return self.apply([x, ids], **params), in_result


class _SegmentSum(_Segments):
    target = targets.SEGMENT_SUM
    has_scratch = True

    def signature(self, shapes: Sequence[Shape], /, count: int, mapped: int) -> Signature:
        data, ids = shapes[:2]
        shape = (*data[:mapped], count, *data[len(ids) :])
        of_ids = [*range(mapped), *[None] * (len(ids) - mapped)]
        of_data = [*of_ids, *range(mapped + 1, len(shape))]
        return Signature(shape, [of_data, of_ids], combined=[range(mapped, len(ids))] * 2)

    def encode(self, operands: Sequence[View], /, *_: Any, **params: Any) -> Encoded:
        """`on_shard` has joined the problems into one, and made its ids a plain array."""
        data = operands[0]
        return Encoded(data.layout.words(), scratch_bytes=scratch_for_sharing(data.size))

    def reference(self, data: Array, ids: Array, count: int, mapped: int) -> Array:
        return _as_one_problem(lambda *rest: reference.segment_sum(data, *rest), ids, count, mapped)

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        data, ids = operands

        def function(ids: Array, count: int) -> Array:
            if caller.devices == 1:
                return _call(caller, data, ids, count, split=0)
            return _call_split_by_row(caller, data, ids, count)

        return [_as_one_problem(function, views.rearrange(ids), **params)]

    def across_shards(
        self, caller: Caller, shards: Shards, operands: Sequence[View], params: Params
    ) -> list[Array]:
        data, ids = operands
        if params["count"] == 0:
            return self.on_shard(caller, operands, params)

        def function(ids: Array, count: int) -> Array:
            table = _across_shards(caller, shards, data, ids, count)
            return table.reshape((count, *data.shape[ids.ndim :]))

        return [_as_one_problem(function, views.rearrange(ids), **params)]


def _across_shards(caller: Caller, shards: Shards, data: View, ids: Array, count: int) -> Array:
    """The table, in any shape."""
    dtype, width = data.dtype, data.size // ids.size

    def as_matrix(base: Array) -> Array:
        return views.rearrange(View(base, data.layout)).reshape((ids.size, width))

    term_bytes = data.size * dtype.itemsize + shards.count * ids.nbytes
    if dtype not in dtypes.INEXACT:
        own = _call(caller, data, ids, count, split=0).reshape((-1, 1))
        return shards.merged(own, lambda share: [SUM.apply([share], axes=(1, 2), dtype=dtype)])[0]
    if width >= shards.count and partial_sums.terms_are_cheaper(term_bytes, (count, width), dtype):
        # As in the gradient of a large embedding. Each shard sums some columns of all the rows.
        columns = views.view(shards.deal(partition.on_bits(as_matrix, data.base), 1, 0))
        own = _call(caller, columns, shards.gather(ids.ravel(), 0, tiled=True), count, split=0)
        return partition.on_bits(lambda y: y[:, :width], shards.gather(own, 1, tiled=True))

    def partial(form: Form, data: View, ids: Array, count: int) -> Array:
        operands = _operands(caller, data, ids)
        encoded = SEGMENT_SUM.encode(operands)
        encoded = encoded._replace(words=[form.value, *encoded.words])
        result = form.type_for((count, *data.shape[ids.ndim :]), dtype)
        (found,) = caller.call_target(targets.PARTIAL_SEGMENT_SUM, operands, encoded, [result])
        return found.reshape((count, -1, result.shape[-1]))

    # Rounds take some of the segments, or some of the columns if there are more of those.
    axis = 0 if count >= width else 1

    def exactly(chosen: Array | None) -> Array:
        if chosen is None:
            return partial(Form.EXACT, data, ids, count)
        if axis == 1:
            columns = partial_sums.picked(lambda x, i: as_matrix(x)[:, i], data.base, chosen)
            return partial(Form.EXACT, views.view(columns), ids.ravel(), count)
        slots = jnp.full(count, -1, np.int32).at[chosen].set(lax.iota(np.int32, chosen.size))
        new_ids = slots.at[ids].get(mode="fill", fill_value=-1, wrap_negative_indices=False)
        return partial(Form.EXACT, data, new_ids, chosen.size)

    rounding = Rounding(caller.kind.name, dtype, dtype)
    return rounding.across(shards, partial(Form.TOTAL, data, ids, count), exactly, axis)


def _as_one_problem(
    function: Callable[[Array, int], Array], ids: Array, count: int, mapped: int
) -> Array:
    """Solves all the problems in one `function(ids, count)`, by giving each its own segments.

    With `count` = 3, the ids [[0, 2], [1, 5]] of two problems become [[0, 2], [4, -1]] among 6
    segments. The 5 was out of range, and must not land in another problem's segment.
    """
    if mapped == 0:
        return function(ids, count)
    problems = ids.shape[:mapped]
    problem_count = math.prod(problems)
    ids = as_ids(ids, problem_count * count)
    first_segments = (lax.iota(ids.dtype, problem_count) * count).reshape(problems)
    shifted = ids + lax.broadcast_in_dim(first_segments, ids.shape, range(mapped))
    table = function(jnp.where((ids >= 0) & (ids < count), shifted, -1), problem_count * count)
    return table.reshape((*problems, count, *table.shape[1:]))


def _call(caller: Caller, data: View, ids: Array, count: int, split: int) -> Array:
    return caller.call(_operands(caller, data, ids), {"count": count, "mapped": 0}, split)[0]


def _operands(caller: Caller, data: View, ids: Array) -> list[View]:
    indices = [ids]
    if caller.on_gpu:
        # XLA sorts the ids, so that each segment is a range of `order`. For ids [2, 0, 2, 1], the
        # kernel gets [0, 1, 2, 2] and the rows that those came from, such as [1, 3, 0, 2].
        if not jax.export.is_symbolic_dim(ids.size) and ids.size > _INT32_MAX:
            raise ValueError(f"jax_ops.segment_sum: a GPU takes under 2^31 ids, not {ids.size}")
        flat = sharding.reshape(ids, [ids.size])
        positions = jnp.zeros_like(flat, np.int32) + lax.iota(np.int32, flat.size)
        in_order, order = lax.sort((flat, positions), num_keys=1, is_stable=False)
        indices = [in_order.reshape(ids.shape), order]
    return [data, *map(views.view, indices)]


def _call_split_by_row(caller: Caller, data: View, ids: Array, count: int) -> Array:
    """Lets XLA split the call along the axes of a row.

    It splits the same leading axes of every buffer. The table starts with its segments, which must
    stay whole, so the data's base gets an axis of length 1 there, and then the axes of a row. Data
    of shape (100, 6) gets a base of shape (1, 6, 100), to go with a table of shape (count, 6).
    """
    row_axes, splittable = partition.splittable_first(data, range(ids.ndim, data.ndim))
    rows_first = data.transpose([*row_axes, *range(ids.ndim)])
    leading = 1 + splittable if splittable > 0 else 0
    (prepared,), split = partition.prepare_split(
        [rows_first[None]], leading, caller.devices, other_rank=max(ids.ndim, 1)
    )
    # The base keeps its new order, while the view goes back to the one that the call takes.
    row_rank = prepared.ndim - 1 - ids.ndim
    terms = prepared[0].transpose([*range(row_rank, row_rank + ids.ndim), *range(row_rank)])
    table = _call(caller, terms, ids, count, split)
    table = table.reshape((count, *rows_first.shape[: len(row_axes)]))
    return table.transpose(np.argsort([-1, *row_axes]))  # The -1 keeps the segments in front.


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
