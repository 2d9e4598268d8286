"""The rule of `ragged_dot_general`. Each group's result is a `matmul` of that group alone."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.fusion.rules.patches import ceiling_ratio
from jax_ops.fusion.rules.products import cast, follow_algorithm, merge_axes
from jax_ops.fusion.rules.rule import Declined, defines
from jax_ops.ops.arithmetic import add
from jax_ops.ops.products import matmul
from jax_ops.ops.reductions import cumsum

# `matmul` sums in chains of 256 terms. A shorter chain is filled with zeros up to one of these.
_CHAIN_LENGTHS = (4, 16, 64, 256)

# An exact product takes a whole group, filled with zeros up to this times a power of two.
_NARROWEST_GROUP = 32


class Tiles(NamedTuple):
    """The members of each group in order, cut into tiles of one width from the group's start."""

    members: Array  # A row of positions for each tile; past the end where the tile is not full.
    groups: Array  # The group of each tile.
    places: Array  # Where each position is in the flattened tiles; past the end if it has no group.


@defines("ragged_dot_general", "preferred_element_type out_sharding", is_product=True)
def _ragged_dot(
    a: Array,
    b: Array,
    sizes: Array,
    *,
    ragged_dot_dimension_numbers: Any,
    precision: Any,
    group_offset: Any,
    result: Any,
    exact: bool,
) -> Array:
    if group_offset is not None:
        raise Declined("JAX does not implement its group_offset")
    numbers = ragged_dot_dimension_numbers
    (a_inner, b_inner), (a_batch, b_batch) = numbers.dot_dimension_numbers
    (ragged,), b_group = numbers.lhs_ragged_dimensions, numbers.rhs_group_dimensions
    if ragged in a_batch:
        return lax.dot_general(a, b, numbers.dot_dimension_numbers, precision, result.dtype)

    a, b, total_dtype = follow_algorithm(a, b, precision, result.dtype)
    a_free = [axis for axis in range(a.ndim) if axis not in (*a_inner, *a_batch)]
    b_free = [axis for axis in range(b.ndim) if axis not in (*b_inner, *b_batch, *b_group)]
    grouped = list(a_inner if ragged in a_inner else a_free)
    lengths = [a.shape[axis] for axis in grouped]
    if any(map(jax.export.is_symbolic_dim, lengths)):
        raise Declined("its groups are cut from a symbolic length")
    ids = _group_ids(sizes, [a.shape[axis] for axis in a_batch], lengths, grouped.index(ragged))
    if ragged in a_inner:
        a, b = merge_axes(a, [a_batch, a_inner, a_free]), merge_axes(b, [b_batch, b_inner, b_free])
        by_group = _sum_each_group_at_once if exact else _sum_by_group
        y = jnp.swapaxes(by_group(a, b, ids, sizes.shape[-1], total_dtype), 0, 1)
    else:
        a = merge_axes(a, [a_batch, a_free, a_inner])
        b = merge_axes(b, [b_batch, b_group, b_inner, b_free])
        y = jax.vmap(functools.partial(_multiply_rows, dtype=total_dtype))(a, b, ids)
    return cast(y.reshape(result.shape), result.dtype)


def _group_ids(sizes: Array, batch: Sequence[int], lengths: Sequence[int], ragged: int) -> Array:
    """The group of each position, with shape (batch, positions); the group count if it has none.

    `lengths` are the rows' or the terms' axes, of which the one numbered `ragged` is cut up.
    """
    length = lengths[ragged]
    sizes = jnp.clip(sizes, 0, min(length, np.iinfo(sizes.dtype).max)).astype(int)
    ends = cumsum(sizes, -1).reshape((-1, sizes.shape[-1]))
    ids = jax.vmap(lambda ends: _count_up_to(ends, length))(ends).reshape(
        (*sizes.shape[:-1], length)
    )
    ids = jnp.broadcast_to(ids, (*batch, *lengths[:ragged], length))
    ids = lax.broadcast_in_dim(ids, (*batch, *lengths), range(ids.ndim))
    return ids.reshape((math.prod(batch), math.prod(lengths)))


def _count_up_to(numbers: Array, length: int) -> Array:
    """For each i below the length, how many of these natural numbers are at most i."""
    return cumsum(jnp.zeros(length, int).at[numbers].add(1, mode="drop"))


def _tiles(ids: Array, group_count: int, width: int) -> Tiles:
    """There are as many tiles as any sizes could need, so the last ones may be empty."""
    (length,) = ids.shape
    tile_count = min(length, (length + group_count * (width - 1)) // width)
    ordered_ids, order = lax.sort((ids, jnp.arange(length)), num_keys=1, is_stable=True)
    edges = jnp.pad(_count_up_to(ids, group_count), (1, 0))
    tile_edges = jnp.pad(cumsum(lax.div(jnp.diff(edges) + (width - 1), width)), (1, 0))
    slots = tile_count * width

    ordered_places = tile_edges[ordered_ids] * width + jnp.arange(length) - edges[ordered_ids]
    ordered_places += jnp.where(ordered_ids < group_count, 0, slots)
    members = (
        jnp.full(slots, length).at[ordered_places].set(order, mode="drop", unique_indices=True)
    )
    places = jnp.zeros_like(order).at[order].set(ordered_places, unique_indices=True)
    groups = _count_up_to(tile_edges[1:-1], tile_count)
    return Tiles(members.reshape(tile_count, width), groups, places)


def _rows(x: Array, positions: Array) -> Array:
    """With zeros for the positions past the end."""
    return jnp.take(x, positions, 0, mode="fill", fill_value=0)


def _multiply_rows(a: Array, b: Array, ids: Array, dtype: Any) -> Array:
    """Each row of a times the matrix of its group. Tiles hold at most twice the rows there are."""
    group_count = b.shape[0]
    tiles = _tiles(ids, group_count, ceiling_ratio(a.shape[0], group_count))
    matrices = jnp.take(b, tiles.groups, 0, mode="clip")
    products = matmul(_rows(a, tiles.members), matrices, preferred_element_type=dtype)
    return _rows(products.reshape((tiles.members.size, b.shape[-1])), tiles.places)


def _sum_by_group(a: Array, b: Array, ids: Array, group_count: int, dtype: Any) -> Array:
    """For each group, `matmul(a.T, b)` over its terms. Each step adds one chain to one total.

    a and b have the axes (batch, terms, free), and the result has (batch, group, free, free).
    """
    batch, length, _ = a.shape
    widths = sorted({min(width, length) for width in _CHAIN_LENGTHS})
    tiles = jax.vmap(lambda ids: _tiles(ids, group_count, widths[-1]))(ids)
    accumulator = _accumulator(a.dtype, b.dtype, dtype)

    def chain(members: Array, width: int) -> Array:
        left, right = (jax.vmap(_rows)(x, members[:, :width]) for x in (a, b))
        return matmul(jnp.swapaxes(left, 1, 2), right, preferred_element_type=accumulator)

    def accumulate(totals: Array, group: Array, term: Array) -> Array:
        total = add(lax.dynamic_index_in_dim(totals, group, keepdims=False), term)
        updated: Array = lax.dynamic_update_index_in_dim(totals, total, group, 0)
        return updated

    def step(totals: Array, tile: tuple[Array, Array]) -> tuple[Array, None]:
        members, groups = tile
        longest = (members < length).sum(1).max()
        choice = (longest > np.array(widths[:-1], int)).sum()
        chains = [functools.partial(chain, width=width) for width in widths]
        return jax.vmap(accumulate)(totals, groups, lax.switch(choice, chains, members)), None

    totals: Array = lax.full_like(a, 0, accumulator, (batch, group_count, a.shape[2], b.shape[2]))
    totals, _ = lax.scan(step, totals, (jnp.swapaxes(tiles.members, 0, 1), tiles.groups.T))
    return cast(totals, dtype)


def _sum_each_group_at_once(a: Array, b: Array, ids: Array, group_count: int, dtype: Any) -> Array:
    """As `_sum_by_group`, in one product for each group, as `exact_products` needs.

    Zeros fill a group up to the least of a few widths that holds it in every member of the batch.
    """
    length = a.shape[1]
    widths = sorted({min(_NARROWEST_GROUP << n, length) for n in range(length.bit_length())})
    order = jnp.argsort(ids)
    edges = jnp.pad(jax.vmap(lambda ids: _count_up_to(ids, group_count))(ids), [(0, 0), (1, 0)])

    def product(starts: Array, ends: Array, width: int) -> Array:
        slots = starts[:, None] + jnp.arange(width)
        members = jnp.take_along_axis(order, slots, 1, mode="clip")
        members = jnp.where(slots < ends[:, None], members, length)
        left, right = (jax.vmap(_rows)(x, members) for x in (a, b))
        return matmul(jnp.swapaxes(left, 1, 2), right, preferred_element_type=dtype)

    def total(bounds: tuple[Array, Array]) -> Array:
        starts, ends = bounds
        choice = ((ends - starts).max() > np.array(widths[:-1], int)).sum()
        products = [functools.partial(product, width=width) for width in widths]
        chosen: Array = lax.switch(choice, products, starts, ends)
        return chosen

    return jnp.swapaxes(lax.map(total, (edges[:, :-1].T, edges[:, 1:].T)), 0, 1)


def _accumulator(*dtypes: Any) -> np.dtype[Any]:
    """The dtype in which `matmul` sums, given those of its operands and its result."""
    is_double = any(dtype in (np.float64, np.complex128) for dtype in dtypes)
    if any(jnp.issubdtype(dtype, jnp.complexfloating) for dtype in dtypes):
        return np.dtype(np.complex128 if is_double else np.complex64)
    return np.dtype(np.float64 if is_double else np.float32)
