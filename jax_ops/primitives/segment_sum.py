"""The primitives of `segment_sum` and of its transpose, which looks up a row for each id.

They bind the base of the data or the table, and an array of ids. Their first `mapped` axes come
from `vmap`, and hold separate problems. After those, the data has the ids' other axes where the
table has one axis of `count` segments; both then end in the axes of a row.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive

from jax_ops import reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering import calls as lowering
from jax_ops.lowering import partition
from jax_ops.lowering.partition import Devices
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives import elementwise as primitive
from jax_ops.primitives import reduce as reduction

_INT32_MAX = 2**31 - 1


def apply(data: Operand, ids: Array, count: int) -> Array:
    return primitive.bind(_SEGMENT_SUM, [data, ids], count=count, mapped=0)


def as_ids(ids: Array, count: int) -> Array:
    """As int32, or as int64 if need be. Unsigned ids that wrap around were out of range anyway."""
    is_long = not jax.export.is_symbolic_dim(count) and count > _INT32_MAX
    return ids.astype(np.int64 if is_long or ids.dtype.itemsize == 8 else np.int32)


def _table_aval(*bases: Any, layouts: Layouts, count: int, mapped: int) -> Any:
    data, (of_data, of_ids) = (
        reduction.layout_of(bases[0], layouts),
        map(sharding.spec_of, bases, layouts),
    )
    shape = (*data.shape[:mapped], count, *data.shape[len(of_ids) :])
    of_data = (*of_data[:mapped], None, *of_data[len(of_ids) :])
    spec = sharding.first_claims([of_data, (*of_ids[:mapped], *[None] * (len(shape) - mapped))])
    return sharding.result("segment_sum", bases, shape, spec, weak_type=False)


def _rows_aval(*bases: Any, layouts: Layouts, count: int, mapped: int) -> Any:
    row = reduction.layout_of(bases[0], layouts).shape[mapped + 1 :]
    of_table, of_ids = map(sharding.spec_of, bases, layouts)
    of_table = (*of_table[:mapped], *[None] * (len(of_ids) - mapped), *of_table[mapped + 1 :])
    spec = sharding.first_claims([of_table, (*of_ids, *[None] * len(row))])
    shape = (*(layouts[1] or bases[1]).shape, *row)
    return sharding.result("segment_sum", bases, shape, spec, weak_type=False)


def _as_one_problem(
    function: Callable[[View, Array, int], Array], data: View, ids: Array, count: int, mapped: int
) -> Array:
    """Each problem gets segments of its own, among those of one call."""
    if not mapped:
        return function(data, ids, count)
    problems = ids.shape[:mapped]
    size = math.prod(problems)
    ids = as_ids(ids, size * count)
    firsts = (lax.iota(ids.dtype, size) * count).reshape(problems)
    shifted = ids + lax.broadcast_in_dim(firsts, ids.shape, range(mapped))
    table = function(data, jnp.where((ids >= 0) & (ids < count), shifted, -1), size * count)
    return table.reshape((*problems, count, *table.shape[1:]))


def _call_engine(on_gpu: bool, split: int, data: View, ids: Array, count: int) -> Array:
    operands, scratch = [data.base, ids], None
    if on_gpu:  # XLA sorts the ids, so that each segment is a range of `order`.
        if not jax.export.is_symbolic_dim(ids.size) and ids.size > _INT32_MAX:
            raise ValueError(f"jax_ops.segment_sum: a GPU takes under 2^31 ids, not {ids.size}")
        flat = sharding.reshape(ids, [ids.size])
        positions = jnp.zeros_like(flat, np.int32) + lax.iota(np.int32, flat.size)
        in_order, order = lax.sort((flat, positions), num_keys=1, is_stable=False)
        operands = [data.base, in_order.reshape(ids.shape), order]
        scratch = reduction.scratch_for_sharing(data.size)
    result = jax.ShapeDtypeStruct((count, *data.shape[ids.ndim :]), data.dtype)
    return reduction.call_engine(
        "segment_sum", targets.SEGMENT_SUM, operands, data.layout.words(), result, scratch, split
    )


def _call_split_by_row(on_gpu: bool, devices: int, data: View, ids: Array, count: int) -> Array:
    """XLA may split the axes of a row. The segments come first, and go with an axis of length 1."""
    order, free = partition.free_first(data, range(ids.ndim, data.ndim))
    turned = data.transpose([*order, *range(ids.ndim)])
    (spread,), split = partition.spread(
        [turned[None]], free and 1 + free, devices, max(ids.ndim, 1)
    )
    axes = range(spread.ndim - 1)
    terms = spread[0].transpose([*axes[len(axes) - ids.ndim :], *axes[: len(axes) - ids.ndim]])
    table = _call_engine(on_gpu, split, terms, ids, count)
    return table.reshape((count, *turned.shape[: len(order)])).transpose(np.argsort([-1, *order]))


def _lower(
    on_gpu: bool, *bases: Array, devices: Devices, layouts: Layouts, count: int, mapped: int
) -> Any:
    def on_shard(sharers: int, data: View, ids: View) -> Array:
        function = functools.partial(_call_engine, on_gpu, 0)
        if sharers > 1:
            function = functools.partial(_call_split_by_row, on_gpu, sharers)
        return _as_one_problem(function, data, views.rearrange(ids), count, mapped)

    data, ids = views.of_all(bases, layouts)
    of_ids = [*range(mapped), *[None] * (ids.ndim - mapped)]
    of_data = [*of_ids, *range(mapped + 1, mapped + 1 + data.ndim - ids.ndim)]
    return devices.run(on_shard, [data, ids], [of_data, of_ids])


def _lower_to_reference(*bases: Array, layouts: Layouts, count: int, mapped: int) -> Array:
    def function(data: View, ids: Array, count: int) -> Array:
        return reference.segment_sum(views.rearrange(data), ids, count)

    data, ids = views.of_all(bases, layouts)
    return _as_one_problem(function, data, views.rearrange(ids), count, mapped)


def _look_up(table: Array, ids: Array, mapped: int) -> Array:
    if mapped:
        return jax.vmap(functools.partial(_look_up, mapped=mapped - 1))(table, ids)
    return table.at[ids].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def _lower_rows(*bases: Array, devices: Devices, layouts: Layouts, count: int, mapped: int) -> Any:
    def on_shard(sharers: int, table: View, ids: View) -> Array:
        look_up = functools.partial(_look_up, ids=views.rearrange(ids), mapped=mapped)
        return partition.on_bits(
            lambda base: look_up(views.rearrange(View(base, table.layout))), table.base
        )

    table, ids = views.of_all(bases, layouts)
    of_table = [*range(mapped), None, *range(ids.ndim, ids.ndim + table.ndim - mapped - 1)]
    return devices.run(on_shard, [table, ids], [of_table, range(ids.ndim)])


def _lower_rows_to_reference(*bases: Array, layouts: Layouts, count: int, mapped: int) -> Array:
    table, ids = map(views.rearrange, views.of_all(bases, layouts))
    return _look_up(table, ids, mapped)


def _define(name: str, abstract_eval: Callable[..., Any], sums: bool) -> Primitive:
    def jvp(bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> tuple[Array, Any]:
        result = defined.bind(*bases, **params)
        if result.dtype not in dtypes.INEXACT or autodiff.is_zero(tangents[0]):
            return result, autodiff.add_up([], result)
        return result, defined.bind(tangents[0], bases[1], **params)

    def transpose(cotangent: Any, base: Any, ids: Array, *, layouts: Layouts, **params: Any) -> Any:
        if autodiff.is_zero(cotangent) or params["count"] == 0:
            return [None, None]
        operands = views.join([cotangent, ids], (None, None))
        moved = primitive.bind(_ROWS if sums else _SEGMENT_SUM, operands, **params)
        return [autodiff.operand_cotangent(moved, base, layouts[0]), None]

    def batch(
        bases: Sequence[Array], axes: Sequence[Any], *, layouts: Layouts, count: int, mapped: int
    ) -> tuple[Array, int]:
        x, ids = views.batched(bases[0], layouts[0], axes[0]), jnp.asarray(bases[1])
        if axes[1] is not None:
            ids = jnp.moveaxis(ids, axes[1], 0)
            x = x.broadcast_to((ids.shape[0], *x.shape[1:]))
            return primitive.bind(defined, [x, ids], count=count, mapped=mapped + 1), 0

        # The batch is one more axis of each row.
        given, made = (ids.ndim, mapped + 1) if sums else (mapped + 1, ids.ndim)
        x = x.transpose([*range(1, given + 1), 0, *range(given + 1, x.ndim)])
        return primitive.bind(defined, [x, ids], count=count, mapped=mapped), made

    defined = reduction.define(name, abstract_eval, jvp, batch)
    defined.def_transpose(transpose)
    defined.takes_indices = True
    return defined


_SEGMENT_SUM = _define("segment_sum", _table_aval, sums=True)
_ROWS = _define("segment_rows", _rows_aval, sums=False)
lowering.register_functions(
    _SEGMENT_SUM,
    functools.partial(_lower, False),
    _lower_to_reference,
    cuda=functools.partial(_lower, True),
)
lowering.register_functions(_ROWS, _lower_rows, _lower_rows_to_reference)
