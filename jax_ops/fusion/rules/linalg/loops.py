"""Loops over the matrices of a batch, and over the blocks and rows of one matrix."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core import dtypes
from jax_ops.fusion.rules.products import cast
from jax_ops.fusion.rules.rule import Declined, Function

Index = int | Array
Finish = Callable[[Any, Index, int], tuple[Any, Any]]
Update = Callable[[Any, Any, Index], Any]


def each_matrix(function: Function, operands: Sequence[Array], results: Sequence[Any]) -> list[Any]:
    """Maps a function of one matrix, and of whatever goes with it, over the batch.

    `results` are the types to return. Narrow floats are computed in float32, and rounded once.
    """
    batch = max((x.shape for x in operands), key=len)[:-2]
    shapes = [x.shape[len(batch) :] for x in operands]
    if any(jax.export.is_symbolic_dim(length) for shape in shapes for length in shape):
        raise Declined("the size of its matrices is symbolic, which only that of a batch may be")
    operands = [cast(x, dtypes.FLOAT32) if x.dtype in dtypes.NARROW else x for x in operands]
    if batch:
        operands = [x.reshape(math.prod(batch), *s) for x, s in zip(operands, shapes, strict=True)]
        function = jax.vmap(function)
    found = zip(jax.tree.leaves(function(*operands)), results, strict=True)
    return [cast(x, result.dtype).reshape(result.shape) for x, result in found]


def _varying_alike(state: Any, *others: Any) -> Any:
    """Under `shard_map`, a loop's state must vary between devices from its first value on."""

    def axes_of(x: Any) -> frozenset[Any]:
        return frozenset(jax.typeof(x).manual_axis_type.varying)

    axes = frozenset[Any]().union(*map(axes_of, jax.tree.leaves((state, others))))
    return jax.tree.map(
        lambda x: lax.pcast(x, tuple(axes - axes_of(x)), to="varying") if axes - axes_of(x) else x,
        state,
    )


def scan(step: Function, state: Any, xs: Any, *, reverse: bool = False) -> tuple[Any, Any]:
    return lax.scan(step, _varying_alike(state, xs), xs, reverse=reverse)


def while_loop(goes_on: Function, step: Function, state: Any) -> Any:
    return lax.while_loop(goes_on, step, _varying_alike(state))


def by_blocks(
    finish: Finish, update: Update, state: Any, length: int, width: int
) -> tuple[Any, Any]:
    """Takes `length` steps, `width` at a time. Returns the last state, and the panels joined.

    `finish(state, start, count)` takes the steps of one block. It returns a state and a panel,
    whose arrays have a row for each step. `update(state, panel, start)` prepares the later blocks.
    """
    if length <= width:
        return finish(state, 0, length)
    before = (length - 1) // width * width
    state, panels = whole_blocks(finish, update, state, before, width)
    state, last = finish(state, before, length - before)
    return state, jax.tree.map(lambda xs, x: jnp.concatenate([xs, x]), panels, last)


def whole_blocks(
    finish: Finish, update: Update, state: Any, length: int, width: int
) -> tuple[Any, Any]:
    """As `by_blocks`, for a multiple of the width. The last state is ready for further blocks."""

    def block(state: Any, start: Array) -> tuple[Any, Any]:
        state, panel = finish(state, start, width)
        return update(state, panel, start), panel

    state, panels = scan(block, state, positions(length // width) * width)
    return state, jax.tree.map(lambda xs: xs.reshape(length, *xs.shape[2:]), panels)


def leading_steps(left: int, length: int, width: int) -> int:
    """How many of the steps that are `left` to take before the matrix is cut down; 0 for all.

    A loop's arrays keep their shape, so it goes on updating what is finished. Starting a few new
    loops, each on what remains, spares half of that work. No bit depends on it.
    """
    if left <= max(2 * width, length // 3):
        return 0
    return max(left // (4 * width), 1) * width


def positions(length: int) -> Array:
    return lax.iota(np.int32, length)


def span(x: Array, start: Index, count: int, axis: int = 0) -> Array:
    if isinstance(start, int):
        return lax.slice_in_dim(x, start, start + count, axis=axis)
    return lax.dynamic_slice_in_dim(x, start, count, axis, allow_negative_indices=False)


def take(x: Array, index: Index, axis: int = 0) -> Array:
    return span(x, index, 1, axis).squeeze(axis)


def put(x: Array, index: Index, row: Array, axis: int = 0) -> Array:
    rows = jnp.expand_dims(row, axis)
    return lax.dynamic_update_slice_in_dim(x, rows, index, axis, allow_negative_indices=False)


def swap(x: Array, i: Index, j: Index, axis: int = 0) -> Array:
    return put(put(x, j, take(x, i, axis), axis), i, take(x, j, axis), axis)


def identity(like: Array, m: int, n: int) -> Array:
    """In the dtype of `like`. Under `shard_map` it varies as that does, so a loop may change it."""
    return _varying_alike(jnp.eye(m, n, dtype=like.dtype), like)  # type: ignore[no-any-return]
