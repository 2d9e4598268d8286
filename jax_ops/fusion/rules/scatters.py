"""Rules for scatters, whose updates XLA applies in any order."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import Declined, defines, rule
from jax_ops.ops.arithmetic import add, negative
from jax_ops.ops.predicates import where
from jax_ops.ops.reductions import segment_sum

_HINTS = "indices_are_sorted unique_indices out_sharding"
_COMBINER = "update_jaxpr update_consts"  # For `scatter-add` and its kin, the name says as much.


class Targets(NamedTuple):
    """Where a scatter's updates go, with the operand seen as `row_count` rows of one shape.

    For `x.at[i, 1:3].add(u)`, with x of shape (10, 4, 5) and six indices, the rows have shape (5,),
    `row_count` is 40, and `ids` has shape (6, 2).
    """

    ids: Array  # A row for each of the updates' first axes; -1 where an update is dropped.
    row_count: int
    row_shape: tuple[int, ...]


def find_targets(x: Array, indices: Array, updates: Array, numbers: Any, mode: Any) -> Targets:
    """The matching gather, of the rows' own numbers, says where each update goes."""
    windows = list(numbers.update_window_dims)
    dropped = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    lengths = iter(updates.shape[axis] for axis in windows)
    sizes = [1 if axis in dropped else next(lengths) for axis in range(x.ndim)]

    # The last axes make up a row, as far as each update covers them whole.
    rank = x.ndim
    while (
        windows
        and windows[-1] == updates.ndim - 1 - (x.ndim - rank)
        and rank - 1 not in (*dropped, *numbers.scatter_dims_to_operand_dims)
        and sizes[rank - 1] == x.shape[rank - 1]
    ):
        windows.pop()
        rank -= 1
    count = math.prod(x.shape[:rank])
    ids = lax.gather(
        lax.iota(_index_dtype(count + updates.size), count).reshape(x.shape[:rank]),
        indices,
        lax.GatherDimensionNumbers(
            tuple(windows),
            numbers.inserted_window_dims,
            numbers.scatter_dims_to_operand_dims,
            numbers.operand_batching_dims,
            numbers.scatter_indices_batching_dims,
        ),
        sizes[:rank],
        mode="clip" if mode == lax.GatherScatterMode.CLIP else "fill",
        fill_value=-1,
    )
    return Targets(ids, count, x.shape[rank:])


def _index_dtype(limit: Any) -> type:
    is_long = not jax.export.is_symbolic_dim(limit) and limit > np.iinfo(np.int32).max
    return np.int64 if is_long else np.int32


@defines("scatter-add", f"{_HINTS} {_COMBINER}")
def _scatter_add(
    x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any
) -> Array:
    """Each element plus the exact sum of its updates. One that has none stays, even if it is -0."""
    ids, count, row_shape = find_targets(x, indices, updates, dimension_numbers, mode)
    rows = x.reshape((count, *row_shape))
    is_updated = segment_sum(jnp.ones(ids.shape, bool), ids, count)
    is_updated = lax.expand_dims(is_updated, range(1, rows.ndim))
    return where(is_updated, add(rows, segment_sum(updates, ids, count)), rows).reshape(x.shape)


@defines("scatter-sub", f"{_HINTS} {_COMBINER}")
def _scatter_sub(
    x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any
) -> Array:
    return _scatter_add(
        x, indices, negative(updates), dimension_numbers=dimension_numbers, mode=mode
    )


def _has_no_rivals(eqn: JaxprEqn) -> bool:
    """Whether no two updates can set one element. Those of different batches never do."""
    if eqn.params["update_jaxpr"] is not None:
        return not jaxprs.has_floats(eqn)
    *positions, _ = jaxprs.types(eqn.invars)[1].shape
    batches = eqn.params["dimension_numbers"].scatter_indices_batching_dims
    is_lone = all(n == 1 for axis, n in enumerate(positions) if axis not in batches)
    return eqn.params["unique_indices"] or is_lone


@defines("scatter", f"{_HINTS} update_consts", is_exact=_has_no_rivals, copies=True)
def _scatter(
    x: Array,
    indices: Array,
    updates: Array,
    *,
    dimension_numbers: Any,
    mode: Any,
    update_jaxpr: Any,
) -> Array:
    """Of the updates that set one element, that of the last index wins."""
    if update_jaxpr is not None:
        raise Declined("we cannot run a function of yours inside a scatter")
    ids, count, row_shape = find_targets(x, indices, updates, dimension_numbers, mode)
    index_axes = [k for k in range(ids.ndim) if k not in dimension_numbers.update_window_dims]
    turns = lax.iota(ids.dtype, math.prod(indices.shape[:-1])).reshape(indices.shape[:-1])
    turns = lax.broadcast_in_dim(turns, ids.shape, index_axes)
    last_turns = jnp.full(count, -1, ids.dtype).at[ids].max(turns, wrap_negative_indices=False)

    # Each loser goes to a place of its own beyond the end, and is dropped.
    beyond = count + lax.iota(ids.dtype, ids.size).reshape(ids.shape)
    ids = jnp.where((ids >= 0) & (last_turns[ids] == turns), ids, beyond)
    rows = x.reshape((count, *row_shape)).at[ids].set(updates, mode="drop", unique_indices=True)
    return rows.reshape(x.shape)


rule(
    "scatter-max scatter-min scatter-mul",
    f"dimension_numbers mode {_HINTS} {_COMBINER}",
    lacking="we have not fixed an order for its arithmetic",
)
