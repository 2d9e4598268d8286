"""Sliding windows over an array: as a view, and in blocks where they have to be copied."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core.layout import Layout, Walk
from jax_ops.core.views import View
from jax_ops.fusion.rules.rule import Declined

# Windows are copied this many elements at a time. No result depends on it.
BLOCK_ELEMENTS = 1 << 19


class Sliding(NamedTuple):
    """Windows along one axis. Tap t of window j is element `j * stride + t * spacing`."""

    windows: int
    taps: int
    stride: int = 1
    spacing: int = 1

    @property
    def span(self) -> int:
        """The elements from the first tap of the first window to the last tap of the last."""
        return (self.windows - 1) * self.stride + (self.taps - 1) * self.spacing + 1


# By axis, in increasing order. The other axes are never cut, so that they can stay sharded.
Slidings = Mapping[int, Sliding]


def require_static(*lengths: Any) -> None:
    if any(map(jax.export.is_symbolic_dim, jax.tree.leaves(lengths))):
        raise Declined("an axis that its window slides along has a symbolic length")


def ceiling_ratio(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def cover(x: Array, fill: Any, ranges: Mapping[int, tuple[int, int]]) -> Array:
    """For each axis, `length` elements from `start`, with `fill` for those that lie outside x."""
    edges = [(0, 0, 0)] * x.ndim
    for axis, (start, length) in ranges.items():
        edges[axis] = (-start, start + length - x.shape[axis], 0)
    return lax.pad(x, np.array(fill, x.dtype), edges) if any(map(any, edges)) else x


def windows_of(x: Array, slidings: Slidings) -> View:
    """Each sliding axis counts windows, and a further axis at the end counts its taps.

    With 6 windows of 3 taps along axis 1, an x of shape (2, 8, 5) gives shape (2, 6, 5, 3).
    """
    walks = [Walk(length, axis, 1) for axis, length in enumerate(x.shape)]
    for axis, sliding in slidings.items():
        walks[axis] = Walk(sliding.windows, axis, sliding.stride)
        walks.append(Walk(sliding.taps, axis, sliding.spacing))
    return View(x, Layout.of(x.shape, walks, [0] * x.ndim))


def map_grid(function: Callable[..., Any], counts: Sequence[int]) -> Any:
    """`function(*index)` for each index of a grid, in a loop. The grid's axes lead its results."""
    if math.prod(counts) == 1:
        results = function(*[0] * len(counts))
        return jax.tree.map(lambda x: lax.expand_dims(x, range(len(counts))), results)

    def at(position: Array) -> Any:
        units = (math.prod(counts[axis + 1 :]) for axis in range(len(counts)))
        return function(*(position // unit % n for unit, n in zip(units, counts, strict=True)))

    results = lax.map(at, lax.iota(int, math.prod(counts)))
    return jax.tree.map(lambda x: x.reshape((*counts, *x.shape[1:])), results)


def cut(x: Array, ranges: Mapping[int, tuple[Any, int]]) -> Array:
    """As `cover`, for ranges that lie inside x and whose starts may be traced."""
    starts, lengths = [jnp.zeros((), int)] * x.ndim, list(x.shape)
    for axis, (start, length) in ranges.items():
        starts[axis], lengths[axis] = jnp.asarray(start, int), length
    if tuple(lengths) == x.shape:
        return x
    return lax.dynamic_slice(x, starts, lengths, allow_negative_indices=False)


def in_blocks(
    function: Callable[[Sequence[Array], Slidings], Sequence[Array]],
    xs: Sequence[Array],
    slidings: Slidings,
    result_axes: Sequence[int] | None = None,
) -> Sequence[Array]:
    """`function(xs, slidings)`, run on a few windows at a time, so that it may copy them.

    Along each of `result_axes`, which are the sliding axes unless given, its results have the same
    number of elements for each window. One window along every axis is never larger than an x.
    """
    blocks = _block_slidings(xs[0], slidings)
    counts = [ceiling_ratio(slidings[axis].windows, blocks[axis].windows) for axis in slidings]
    if math.prod(counts) == 1:
        return function(xs, slidings)
    whole_blocks = {
        axis: (0, block._replace(windows=count * block.windows).span)
        for (axis, block), count in zip(blocks.items(), counts, strict=True)
    }
    xs = [cover(x, 0, whole_blocks) for x in xs]

    def run_block(*index: Array) -> Sequence[Array]:
        ranges = {
            axis: (i * (block.windows * block.stride), block.span)
            for (axis, block), i in zip(blocks.items(), index, strict=True)
        }
        return function([cut(x, ranges) for x in xs], blocks)

    def joined(result: Array) -> Array:
        axes = list(slidings if result_axes is None else result_axes)
        order, shape, kept = [], [], []
        for axis, length in enumerate(result.shape[len(counts) :]):
            if axis in axes:
                k, source = axes.index(axis), list(slidings)[axes.index(axis)]
                order.append(k)
                kept.append(length // blocks[source].windows * slidings[source].windows)
                shape.append(counts[k] * length)
            else:
                kept.append(length)
                shape.append(length)
            order.append(len(counts) + axis)
        return lax.slice(result.transpose(order).reshape(shape), [0] * len(kept), kept)

    return list(map(joined, map_grid(run_block, counts)))


def _block_slidings(x: Array, slidings: Slidings) -> dict[int, Sliding]:
    """Blocks of nearly equal size, which take the last axes whole as far as they can."""
    others = (n for axis, n in enumerate(x.shape) if axis not in slidings)
    window_size = math.prod(n for n in others if not jax.export.is_symbolic_dim(n))
    window_size *= math.prod(sliding.taps for sliding in slidings.values())
    room, blocks = max(1, BLOCK_ELEMENTS // window_size), dict(slidings)
    for axis, sliding in reversed(blocks.copy().items()):
        windows = ceiling_ratio(sliding.windows, ceiling_ratio(sliding.windows, room))
        blocks[axis] = sliding._replace(windows=windows)
        room //= windows
    return blocks
