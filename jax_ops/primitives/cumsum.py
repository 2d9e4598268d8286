"""The primitive of `cumsum`, along `axis` and in `dtype`."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops import reference
from jax_ops.core import dtypes, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.registry import call
from jax_ops.core.views import View
from jax_ops.lowering import partition
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives.kind import Caller, Kind, Params, Signature

_GROUP = 16  # The C++ constant `kScanGroup`.

# Shorter pieces of lines cost less to exchange than their edges do.
_SHORTEST_PIECE = 4 * _GROUP


class _Cumsum(Kind):
    target = targets.CUMSUM
    axis_parameter = "axis"
    has_scratch = True

    def signature(self, shapes: Sequence[Shape], /, axis: int, **_: Any) -> Signature:
        return Signature(shapes[0], [range(len(shapes[0]))], whole=[axis], combined=[[axis]])

    def encode(self, operands: Sequence[View], /, axis: int, dtype: DType) -> Encoded:
        (x,) = operands
        # A GPU keeps a sum for each group of each level: 1/16 + 1/256 + ... of the elements.
        lengths = [n // (_GROUP - 1) if k == axis else n for k, n in enumerate(x.shape)]
        scratch_bytes = math.prod(lengths) * max(dtype.itemsize, 4)
        return Encoded([axis, *x.layout.words()], scratch_bytes=scratch_bytes)

    def reference(self, x: Array, axis: int, dtype: DType) -> Array:
        return reference.cumsum(x, axis)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        """The cumulative sum from the other end."""
        if autodiff.is_zero(cotangent):
            return [None]
        (layout,), axes = params.pop("layouts"), [params["axis"]]
        summed = lax.rev(self.apply([lax.rev(cotangent, axes)], **params), axes)
        return [autodiff.operand_cotangent(summed, bases[0], layout)]

    def across_shards(
        self, caller: Caller, shards: Shards, operands: Sequence[View], params: Params
    ) -> list[Array]:
        (x,), axis, dtype = operands, params["axis"], params["dtype"]
        length = x.shape[axis]
        lines = x.size // length
        if length >= _SHORTEST_PIECE or lines < shards.count:
            terms = views.materialize(autodiff.cast(x, dtypes.accumulator(dtype)))
            sums = _by_levels(shards, terms.reshape((math.prod(x.shape[:axis]), length, -1)))
            return [autodiff.cast(sums, dtype).reshape(x.shape)]

        # Each shard takes some of the lines whole, and hands the pieces of its results back.
        order = [axis, *(k for k in range(x.ndim) if k != axis)]
        pieces = partition.moved(x.transpose(order), 1)
        whole = shards.deal(pieces.reshape((length, lines)), 1, 0)
        sums = shards.deal(self.apply([whole], axis=0, dtype=dtype), 0, 1)
        return [
            partition.on_bits(
                lambda y: y[:, :lines].reshape(pieces.shape).transpose(np.argsort(order)), sums
            )
        ]


def _by_levels(shards: Shards, terms: Array) -> Array:
    """The cumulative sum along the second of three axes, of which `terms` is this shard's piece.

    A unit is a term at level 0, and a group of units at the next. In the documented order, a result
    is its running sum within its group, plus, level by level, the running sum of the units that
    come before its own in their group. A unit belongs to the shard that holds its last term.
    """
    outer, length, inner = terms.shape
    pieces = length * np.arange(shards.count + 1)
    edges, units, is_whole = pieces, terms, False  # Shard i has units edges[i] to edges[i + 1].
    levels = []
    while edges[-1] > 0:
        counts = np.diff(edges)
        if not is_whole and counts.min() < _GROUP:  # A group may span many shards, so all take all.
            places = [i * units.shape[1] + np.arange(count) for i, count in enumerate(counts)]
            units, is_whole = shards.gather(units, 1, tiled=True)[:, np.concatenate(places)], True
        if is_whole:
            starts = np.zeros_like(counts)
            units = jnp.pad(units, [(0, 0), (0, -units.shape[1] % _GROUP), (0, 0)])
        else:
            starts = edges[:-1] // _GROUP * _GROUP
            units = _from_start_of_group(shards, units, edges)
        sums = CUMSUM.apply([units.reshape((outer, -1, _GROUP, inner))], axis=2, dtype=units.dtype)
        levels.append((sums, starts))
        units, edges = sums[:, :, -1], edges // _GROUP

    (results, origins), *higher = levels
    own = shards.own(origins // _GROUP) + lax.iota(np.int32, results.shape[1])
    nothing = -np.zeros((), terms.dtype)  # To add -0 changes no bit.
    for sums, starts in higher:
        before = jnp.take(
            sums.reshape((outer, -1, inner)), own - 1 - shards.own(starts), 1, mode="clip"
        )
        carried = jnp.where((own % _GROUP > 0)[None, :, None], before, nothing)
        results, own = call("add", results, carried[:, :, None]), own // _GROUP
    first = shards.own(pieces[:-1] - origins)
    return lax.dynamic_slice_in_dim(results.reshape((outer, -1, inner)), first, length, 1)


def _from_start_of_group(shards: Shards, units: Array, edges: Any) -> Array:
    """Whole groups: a shard's units, behind those of their first group that the one before has."""
    last = lax.dynamic_slice_in_dim(units, shards.own(np.diff(edges) - _GROUP), _GROUP, 1)
    length = _GROUP * math.ceil(units.shape[1] / _GROUP + 1)
    filled = jnp.pad(units, [(0, 0), (0, length - units.shape[1]), (0, 0)])
    joined = lax.concatenate([shards.from_previous(last), filled], 1)
    return lax.dynamic_slice_in_dim(joined, shards.own(_GROUP - edges[:-1] % _GROUP), length, 1)


CUMSUM = _Cumsum("cumsum")
