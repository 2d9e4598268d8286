"""Rules for scatters, whose updates XLA applies in any order."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jax_ops.core import dtypes
from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.ordering import ranks_of
from jax_ops.fusion.rules.products import cast
from jax_ops.fusion.rules.rule import defines
from jax_ops.fusion.rules.trees import combiner
from jax_ops.ops.arithmetic import add, negative
from jax_ops.ops.predicates import where
from jax_ops.ops.reductions import segment_sum
from jax_ops.primitives.segment_sum import SEGMENT_SUM, as_ids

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
    sizes = _window_sizes(x, updates, numbers)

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


def _window_sizes(x: Array, updates: Array, numbers: Any) -> list[int]:
    """How far one update reaches along each axis of x."""
    dropped = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    lengths = iter(updates.shape[axis] for axis in numbers.update_window_dims)
    return [1 if axis in dropped else next(lengths) for axis in range(x.ndim)]


def _index_dtype(limit: Any) -> type:
    is_long = not jax.export.is_symbolic_dim(limit) and limit > np.iinfo(np.int32).max
    return np.int64 if is_long else np.int32


def _update_rows(x: Array, targets: Targets, ids: Array, update: Callable[[Array], Array]) -> Array:
    """x, with `update(rows)` in place of the rows `ids`. Those all differ; -1 is dropped."""
    rows = x.reshape((targets.row_count, *targets.row_shape))
    updated = update(rows.at[ids].get(mode="clip"))
    # Each dropped row goes to a place of its own beyond the end, so that the ids are truly unique.
    beyond = targets.row_count + lax.iota(ids.dtype, ids.size).reshape(ids.shape)
    places = rows.at[jnp.where(ids >= 0, ids, beyond)]
    return places.set(updated, mode="drop", unique_indices=True).reshape(x.shape)


def _per_row(mask: Array, targets: Targets) -> Array:
    return lax.expand_dims(mask, range(mask.ndim, mask.ndim + len(targets.row_shape)))


@defines("scatter-add", f"{_HINTS} {_COMBINER}")
def _scatter_add(
    x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any
) -> Array:
    """Each element plus the exact sum of its updates. One that has none stays, even if it is -0."""
    numbers, is_lone = dimension_numbers, _is_lone(indices.shape, dimension_numbers)
    if is_lone and numbers.operand_batching_dims:  # With no reshape, a sharded batch stays local.
        matching = lax.GatherDimensionNumbers(*numbers)
        old = lax.gather(x, indices, matching, _window_sizes(x, updates, numbers), mode="clip")
        return lax.scatter(x, indices, add(old, updates), numbers, unique_indices=True, mode=mode)
    targets = ids, count, row_shape = find_targets(x, indices, updates, numbers, mode)
    if is_lone:  # As in a loop, which must not copy all of x.
        return _update_rows(x, targets, ids, lambda rows: add(rows, updates))

    batch = x.shape[: _leading_batch_rank(numbers)]
    count //= math.prod(batch)
    if batch:
        ids = jnp.where(ids >= 0, ids % count, -1)

    def by_row(terms: Array) -> Array:
        return SEGMENT_SUM.apply([terms, as_ids(ids, count)], count=count, mapped=len(batch))

    rows = x.reshape((*batch, count, *row_shape))
    is_updated = _per_row(by_row(jnp.ones(ids.shape, bool)), targets)
    return where(is_updated, add(rows, by_row(updates)), rows).reshape(x.shape)


@defines("scatter-sub", f"{_HINTS} {_COMBINER}")
def _scatter_sub(
    x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any
) -> Array:
    return _scatter_add(
        x, indices, negative(updates), dimension_numbers=dimension_numbers, mode=mode
    )


def _leading_batch_rank(numbers: Any) -> int:
    """How many first axes are batch axes of the operand, the indices and the updates alike."""
    pairs = set(
        zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
    )
    rank = 0
    while (rank, rank) in pairs and rank not in numbers.update_window_dims:
        rank += 1
    return rank


def _is_lone(indices_shape: Any, numbers: Any) -> bool:
    """Whether there is one index to a batch. Updates of different batches never meet."""
    positions = enumerate(indices_shape[:-1])
    return all(n == 1 for axis, n in positions if axis not in numbers.scatter_indices_batching_dims)


def _has_no_rivals(eqn: JaxprEqn) -> bool:
    """Whether no two updates can set one element. Those of different batches never do."""
    if eqn.params["update_jaxpr"] is not None:
        return not jaxprs.has_floats(eqn)
    indices, numbers = jaxprs.types(eqn.invars)[1], eqn.params["dimension_numbers"]
    return eqn.params["unique_indices"] or _is_lone(indices.shape, numbers)


def _turns(targets: Targets, indices: Array, numbers: Any) -> Array:
    """For each update, the position of its index among all the indices."""
    ids = targets.ids
    index_axes = [axis for axis in range(ids.ndim) if axis not in numbers.update_window_dims]
    turns = lax.iota(ids.dtype, math.prod(indices.shape[:-1])).reshape(indices.shape[:-1])
    return lax.broadcast_in_dim(turns, ids.shape, index_axes)


@defines("scatter", _HINTS, is_exact=_has_no_rivals, copies=True)
def _scatter(
    x: Array,
    indices: Array,
    updates: Array,
    *,
    dimension_numbers: Any,
    mode: Any,
    update_jaxpr: Any,
    update_consts: Any,
) -> Array:
    """Of the updates that set one element, that of the last index wins.

    With a function, as in `x.at[i].apply(f)`, an element gets it once for each of its indices.
    """
    targets = ids, count, _ = find_targets(x, indices, updates, dimension_numbers, mode)
    turns = _turns(targets, indices, dimension_numbers)
    last_turns = jnp.full(count, -1, ids.dtype).at[ids].max(turns, wrap_negative_indices=False)
    winners = jnp.where(last_turns[ids] == turns, ids, -1)
    if update_jaxpr is None:
        return _update_rows(x, targets, winners, lambda _: updates)

    combine = combiner(update_jaxpr, update_consts)
    repeats = jnp.where(ids >= 0, segment_sum(jnp.ones_like(ids), ids, count)[ids], 0)

    def once_more(done: Array, rows: Array) -> Array:
        return jnp.where(_per_row(done < repeats, targets), combine([rows], [updates])[0], rows)

    return _update_rows(
        x, targets, winners, lambda rows: lax.fori_loop(0, repeats.max(), once_more, rows)
    )


def _scatter_by_tree(
    op: Callable[[Array, Array], Array],
    x: Array,
    indices: Array,
    updates: Array,
    numbers: Any,
    mode: Any,
) -> Array:
    """Each element joined with the tree of its own updates, in the order of their indices.

    Sorting puts the updates of a row side by side. In the round with gap g, the update whose rank
    in its row is a multiple of 2g takes in the one g further on. That is the tree of `tree_reduce`.
    """
    targets = find_targets(x, indices, updates, numbers, mode)
    positions = lax.iota(targets.ids.dtype, targets.ids.size)
    keys = targets.ids.ravel(), _turns(targets, indices, numbers).ravel()
    ids, _, order = lax.sort((*keys, positions), num_keys=2)
    is_first = (positions == 0) | (ids != jnp.roll(ids, 1))
    ranks = positions - lax.cummax(jnp.where(is_first, positions, 0))
    terms = updates.reshape((ids.size, *targets.row_shape))[order]

    def join(state: tuple[Array, Array]) -> tuple[Array, Array]:
        gap, terms = state
        partner = jnp.minimum(positions + gap, ids.size - 1)
        joins = (ranks % (2 * gap) == 0) & (ranks[partner] == ranks + gap)
        return 2 * gap, jnp.where(_per_row(joins, targets), op(terms, terms[partner]), terms)

    wide = dtypes.accumulator(x.dtype)
    start = jnp.ones((), ids.dtype), cast(terms, wide)
    _, totals = lax.while_loop(lambda state: state[0] <= ranks.max(), join, start)
    firsts = jnp.where(is_first, ids, -1)
    return _update_rows(
        x, targets, firsts, lambda rows: cast(op(cast(rows, wide), totals), x.dtype)
    )


@defines("scatter-mul", f"{_HINTS} {_COMBINER}")
def _scatter_mul(
    x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any
) -> Array:
    return _scatter_by_tree(lax.mul, x, indices, updates, dimension_numbers, mode)


def _scatters_extreme(name: str, op: Callable[[Array, Array], Array], flips: bool) -> None:
    """`flips` says that the least is wanted, which is the greatest of the negated numbers."""

    @defines(name, f"{_HINTS} {_COMBINER}")
    def scatter(
        x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, mode: Any
    ) -> Array:
        """XLA's own scatter is exact on integers, so it gets the numbers' ranks."""
        if jnp.iscomplexobj(x):
            return _scatter_by_tree(op, x, indices, updates, dimension_numbers, mode)
        ranks = [ranks_of(-y if flips else y, negative_zero=-1) for y in (x, updates)]
        best = lax.scatter_max(ranks[0], indices, ranks[1], dimension_numbers, mode=mode)
        sign_bit = np.iinfo(best.dtype).min
        greatest = lax.bitcast_convert_type(jnp.where(best < 0, ~best | sign_bit, best), x.dtype)
        return -greatest if flips else greatest


_scatters_extreme("scatter-max", lax.max, flips=False)
_scatters_extreme("scatter-min", lax.min, flips=True)
