"""A product whose inner axis lies on several shards, in the order of one device.

Each shard goes on from the totals and unfinished chains that the one before has left. The result
is cut into tiles, which follow one another, so that the shards work at once:

    step       0  1  2  3  4  5
    shard 0    A  B  C  D
    shard 1       A  B  C  D
    shard 2          A  B  C  D
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core import dtypes, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape
from jax_ops.core.registry import call
from jax_ops.core.views import View
from jax_ops.lowering import calls
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.lowering.partition import on_bits
from jax_ops.native import targets
from jax_ops.primitives.autodiff import cast

CHAIN_LENGTH = 256  # The C++ constant `kChainLength`.

# With this many tiles to a shard, each works four fifths of the time. No result depends on these.
_MOST_TILES_A_SHARD = 4
_FEWEST_RESULTS_A_TILE = 1 << 15
_LINES_A_TILE = 64  # Or a multiple, so that a tile fills the kernels' own.


def accumulator(dtype: DType) -> DType:
    """The C++ function `accumulator_of`."""
    if dtype in dtypes.INTEGERS:
        return np.dtype(np.uint64 if dtype.itemsize == 8 else np.uint32)
    return dtypes.FLOAT32 if dtype == dtypes.BOOL else dtypes.accumulator(dtype)


def tiling(shape: Shape, shard_count: int) -> tuple[int, int]:
    """The axis of the result that is cut into tiles, and their length along it."""
    axis = int(np.argmax(shape))
    count = min(_MOST_TILES_A_SHARD * shard_count, math.prod(shape) // _FEWEST_RESULTS_A_TILE)
    unit = _LINES_A_TILE if axis >= len(shape) - 2 else 1
    return axis, min(shape[axis], unit * math.ceil(shape[axis] / (unit * max(count, 1))))


def totals(
    name: str, shards: Shards, a: View, b: View, dtype: DType, encode: Callable[..., Encoded]
) -> Array:
    """Those of a @ b in the accumulator's dtype, on every shard.

    a and b are this shard's terms, with the same batch axes. `encode` takes a tile of each.
    """
    wide, shape, terms = accumulator(dtype), (*a.shape[:-1], b.shape[-1]), a.shape[-1]
    planes = 1 if terms % CHAIN_LENGTH == 0 else 3 if wide in dtypes.COMPLEX else 2
    if wide in dtypes.COMPLEX:
        a, b = (View(cast(x.base, wide), x.layout) for x in (a, b))
    axis, length = tiling(shape, shards.count)
    tile_count = math.ceil(shape[axis] / length)
    state_type = jax.ShapeDtypeStruct((planes, *shape[:axis], length, *shape[axis + 1 :]), wide)
    # In place of the columns a has the inner axis, and b has it in place of the rows.
    cut_a = _cutter(a, axis, length) if axis != len(shape) - 1 else lambda _: a
    cut_b = _cutter(b, axis, length) if axis != len(shape) - 2 else lambda _: b
    index = shards.index()
    unfinished = index * (terms % CHAIN_LENGTH) % CHAIN_LENGTH

    def take_turn(step: Array, carried: Any) -> Any:
        state, found = carried
        tile = step.astype(np.int32) - index
        has_work = (tile >= 0) & (tile < tile_count)
        turn = [jnp.where(has_work, unfinished, -1), (index == shards.count - 1).astype(np.int32)]
        start = jnp.clip(tile * length, 0, shape[axis] - length)  # The last two may overlap.
        pair = cut_a(start), cut_b(start)
        operands = [pair[0].base, pair[1].base, state, jnp.stack(turn)]
        encoded = encode(pair)._replace(aliases={2: 0})
        (state,) = calls.call(name, targets.PRODUCT_RELAY, operands, encoded, [state_type])
        found = lax.dynamic_update_slice_in_dim(found, state[0], start, axis)
        return shards.from_previous(state), found

    empty = jnp.zeros(state_type.shape, wide), jnp.zeros(shape, wide)
    steps = np.int32(tile_count + shards.count - 1)
    return shards.from_last(lax.fori_loop(np.int32(0), steps, take_turn, empty)[1])


def _cutter(x: View, axis: int, length: int) -> Callable[[Array], View]:
    """A function that gives `length` elements along `axis`, from a traced start."""
    if length == x.shape[axis]:
        return lambda _: x
    if x.layout.steps[axis] not in (0, 1) or x.layout.axes[axis] in x.layout.shared_axes:
        copy = views.materialize(View(x.base, x.layout.without_repeats()))
        x = views.view(copy).broadcast_to(x.shape)
    first = x[(*[slice(None)] * axis, slice(length))]
    along, layout = x.layout.axes[axis], first.layout
    if along is None:
        return lambda _: first

    def cut(start: Array) -> View:
        def move(base: Array) -> Array:
            return lax.dynamic_slice_in_dim(base, layout.starts[along] + start, length, along)

        base = on_bits(move, x.base) if x.dtype in dtypes.NARROW else move(x.base)
        starts = [0 if k == along else n for k, n in enumerate(layout.starts)]
        return View(base, Layout.of(base.shape, layout.walks, starts))

    return cut


def scaled(total: Array, addends: Sequence[View], dtype: DType) -> Array:
    """The last step of `gemm`, as math/common/product_scaling.h takes it."""
    c, alpha, beta = addends
    if dtype not in dtypes.NARROW:  # The scales are not made narrow.
        alpha, beta = cast(alpha, dtype), cast(beta, dtype)
    c, alpha, beta = (cast(x, total.dtype) for x in (cast(c, dtype), alpha, beta))
    if total.dtype in dtypes.INTEGERS:
        return call("add", call("multiply", alpha, total), call("multiply", beta, c))
    ignores_c = call("equal", beta, 0)
    if total.dtype not in dtypes.COMPLEX:
        return call("fma", alpha, total, call("where", ignores_c, -0.0, call("multiply", beta, c)))

    def add_scaled(scale: Any, z: Any, real: Any, imag: Any) -> list[Array]:
        s_re, s_im, z_re, z_im = (call(part, x) for x in (scale, z) for part in ("real", "imag"))
        is_real = call("equal", s_im, 0)
        real = call("where", is_real, real, call("fma", call("negative", s_im), z_im, real))
        imag = call("where", is_real, imag, call("fma", s_im, z_re, imag))
        return [call("fma", s_re, z_re, real), call("fma", s_re, z_im, imag)]

    added = [call("where", ignores_c, -0.0, part) for part in add_scaled(beta, c, -0.0, -0.0)]
    return lax.complex(*add_scaled(alpha, total, *added))
