"""A row function along a sharded axis, with the bits of one device, and no gather of the rows.

The axis is cut into pieces, and the call into stages, one for each pass. A stage takes the pieces
for rows, so each device works on its own. Only the totals of the pieces are gathered.

For example, take the softmax of an array of shape (8, 4000), whose last axis lies on four devices:

    stage 0    from (8, 4, 1000) to totals of shape (8, 4, 16), which are gathered
    stage 1    from those and (8, 4, 1000), to more totals
    stage 2    from all the totals and (8, 4, 1000), to the result
"""

import math
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jax_ops import _native
from jax_ops.core import sharding, views
from jax_ops.core.layout import Layout, Walk
from jax_ops.core.views import View
from jax_ops.lowering import partition
from jax_ops.lowering.partition import Devices
from jax_ops.primitives.reduce import Axes, kept_axes
from jax_ops.primitives.rows_calls import TOTAL_WORDS, Role, RowCall, per_row

Operands = Mapping[Role, View]

# Nothing says whether a row lies along an automatic mesh axis. It is cut in case it does, if a
# piece then has this many elements. Gathering a shorter row costs little more than its totals.
_SHORTEST_AUTOMATIC_PIECE = 256


def choose(operands: Operands, axes: Axes, devices: Devices) -> dict[int, int]:
    """The axes to cut, each with its number of pieces."""
    shape = operands[Role.INPUT].shape
    if 0 in shape or partition.has_symbolic_length(list(operands.values())):
        return {}
    specs = [sharding.spec_of(jax.typeof(x.base), x.layout) for x in operands.values()]
    spec = sharding.first_claims(devices.known_specs or specs)
    pieces = {axis: sharding.shard_count(devices.mesh, spec[axis]) for axis in axes}
    automatic = devices.count // sharding.shard_count(devices.mesh, devices.mesh.explicit_axes)
    length = math.prod(shape[axis] // pieces[axis] for axis in axes)
    if devices.known_specs:
        automatic = 1
    if automatic > 1 and length >= _SHORTEST_AUTOMATIC_PIECE * automatic:
        first = next(axis for axis in axes if shape[axis] > pieces[axis])
        pieces[first] *= math.gcd(shape[first] // pieces[first], automatic)
    cuts = {axis: count for axis, count in pieces.items() if count > 1}
    return cuts if len(shape) + len(cuts) <= _native.MAX_RANK else {}


def run(
    call: RowCall,
    apply: Callable[[Operands, Axes, int], Array],
    operands: Operands,
    axes: Axes,
    pieces: Mapping[int, int],
    device_count: int,
) -> Array:
    """`apply` makes a stage of the call. `pieces` comes from `choose`."""
    shape = operands[Role.INPUT].shape
    cut = dict(operands)
    for axis in sorted(pieces, reverse=True):
        for role, x in cut.items():
            count = pieces[axis] if call.has_elements(role) else 1
            cut[role] = _cut(x, axis, count, device_count)

    def moved(axis: int) -> int:
        return axis + len([other for other in pieces if other <= axis])

    kept = list(map(moved, kept_axes(len(shape), axes)))
    within, across = tuple(map(moved, axes)), [moved(axis) - 1 for axis in pieces]
    totals: list[Array] = []
    for stage in range(call.passes):
        found = apply(cut | _as_operand(totals, kept, within, len(across)), within, stage)
        totals.append(_gathered(found.transpose(*kept, *across, *within), len(kept)))
    if call.writes_elements:
        result = apply(cut | _as_operand(totals, kept, within, len(across)), within, call.passes)
        return sharding.reshape(result, shape)

    # The result follows from the totals, so the last stage reads no elements.
    nothing = views.view(jnp.zeros((), operands[Role.INPUT].dtype)).broadcast_to(
        per_row(shape, axes)
    )
    last = {
        role: nothing if call.has_elements(role) else x
        for role, x in operands.items()
        if role is not Role.MASK
    }
    return apply(
        last | _as_operand(totals, kept_axes(len(shape), axes), axes, 0), axes, call.passes
    )


def _cut(x: View, axis: int, count: int, device_count: int) -> View:
    """The same elements, with two axes in the place of this one, of which the first has `count`."""
    length, base_axis, step = x.layout.walks[axis]
    base, walks, starts = x.base, list(x.layout.walks), list(x.layout.starts)
    if base_axis is None:
        halves = [Walk(count), Walk(length // count)]
    elif (length, step) == (base.shape[base_axis], 1) and base_axis not in x.layout.shared_axes:
        before, after = base.shape[:base_axis], base.shape[base_axis + 1 :]
        base = sharding.reshape(base, (*before, count, length // count, *after))
        walks = [
            walk._replace(axis=walk.axis + 1) if walk.axis and walk.axis > base_axis else walk
            for walk in walks
        ]
        halves = [Walk(count, base_axis, 1), Walk(length // count, base_axis + 1, 1)]
        starts.insert(base_axis, 0)
    else:  # A device's piece of a slice is not in its part of the base.
        copy = partition.moved(View(base, x.layout.without_repeats()), device_count)
        return _cut(views.view(copy).broadcast_to(x.shape), axis, count, device_count)
    walks[axis : axis + 1] = halves
    return View(base, Layout.of(base.shape, walks, starts))


def _gathered(totals: Array, kept_rank: int) -> Array:
    """Gives the axes (*kept, piece, word), of which only the kept ones may be sharded."""
    spec = sharding.spec_of(jax.typeof(totals))[:kept_rank]
    whole = sharding.reshard(totals, [*spec, *[None] * (totals.ndim - kept_rank)])
    count = math.prod(totals.shape[kept_rank:]) // TOTAL_WORDS
    return sharding.reshape(whole, (*totals.shape[:kept_rank], count, TOTAL_WORDS))


def _as_operand(
    totals: list[Array], kept: list[int], axes: Axes, more_axes: int
) -> dict[Role, View]:
    """The totals so far, for a stage whose rows lie along `axes`."""
    if not totals:
        return {}
    joined = jnp.concatenate(totals, -1)
    words = sharding.reshape(joined, (*joined.shape[:-2], math.prod(joined.shape[-2:])))
    rank = len(kept) + len(axes) + more_axes
    order = [*kept, axes[0], *(axis for axis in range(rank) if axis not in (*kept, axes[0]))]
    padded = views.view(words)[(..., *[None] * (rank - words.ndim))]
    return {Role.TOTALS: padded.transpose(np.argsort(order).tolist())}
