"""The primitive that undoes a view: it puts elements where the view would read them, among zeros.

The view reads no element twice, so this only moves data, and must keep every bit on any devices.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from jax_ops.core import flags, sharding, views
from jax_ops.core.layout import Layout, Walk
from jax_ops.core.views import View
from jax_ops.lowering import partition
from jax_ops.lowering.partition import Devices


def place(x: Array, layout: Layout) -> Array:
    """An array of the layout's base shape, whose view is x."""
    if layout.is_reshape():
        return sharding.reshape(x, layout.base_shape)
    placed: Array = _PLACE.bind(x, layout=layout)
    return placed


def _abstract_eval(x: Any, *, layout: Layout) -> Any:
    entries = dict(zip(layout.axes, sharding.spec_of(x), strict=True))
    spec = tuple(
        entries.get(axis)
        if n % sharding.shard_count(x.sharding.mesh, entries.get(axis)) == 0
        else None
        for axis, n in enumerate(layout.base_shape)
    )
    return sharding.result("contiguous", [x], layout.base_shape, spec)


def _pad(x: Array, axis: int, walk: Walk, start: int, length: int, devices: int) -> Array:
    if partition.is_short(walk.length, devices):
        sources, gaps = jnp.divmod(jnp.arange(length) - start, walk.step)
        sources = jnp.where((gaps == 0) & (sources >= 0), sources, walk.length)
        return jnp.take(x, sources, axis, fill_value=0)
    last = start + (walk.length - 1) * walk.step
    low, high = (start, last) if walk.step > 0 else (last, start)
    padding = [(0, 0, 0)] * x.ndim
    padding[axis] = (low, length - 1 - high, abs(walk.step) - 1)
    return lax.pad(x if walk.step > 0 else lax.rev(x, [axis]), jnp.zeros((), x.dtype), padding)


def _lower(ctx: Any, operand: Any, *, layout: Layout) -> Any:
    by_base_axis = {walk.axis: walk for walk in layout.walks}
    walks = [by_base_axis.get(axis, Walk(1, axis, 1)) for axis in range(len(layout.base_shape))]
    changed = [k for k, walk in enumerate(walks) if walk != (layout.base_shape[k], k, 1)]

    def on_shard(devices: int, x: View) -> Array:
        def pad(array: Array) -> Array:
            for k in changed:
                array = _pad(array, k, walks[k], layout.starts[k], layout.base_shape[k], devices)
            return array

        array = views.rearrange(x)
        return pad(array) if devices == 1 else partition.on_bits(pad, array)

    def place(x: Array) -> Any:
        in_order = [
            Walk(walk.length, layout.axes.index(k), 1) if k in layout.axes else Walk(1)
            for k, walk in enumerate(walks)
        ]
        turned = View(x, Layout.of(x.shape, in_order, [0] * x.ndim))
        matches = [None if k in changed else k for k in range(len(walks))]
        return Devices.of(ctx).run(on_shard, [turned], [matches])

    return mlir.lower_fun(place, multiple_results=False)(ctx, operand)


def _transpose(cotangent: Array, x: Any, *, layout: Layout) -> list[Array]:
    read = views.materialize(View(jnp.asarray(cotangent), layout))
    return [sharding.reshard(read, sharding.spec_of(x.aval), x.aval.sharding.mesh)]


def _batch(operands: Sequence[Array], axes: Sequence[int], *, layout: Layout) -> tuple[Array, int]:
    x = jnp.moveaxis(operands[0], axes[0], 0)
    if x.shape[0] == 0:
        return jnp.zeros_like(x, shape=(0, *layout.base_shape)), 0
    return place(x, layout.batched(x.shape[0], 0)), 0


_PLACE = Primitive("jax_ops_place")
_PLACE.def_impl(functools.partial(xla.apply_primitive, _PLACE))
_PLACE.def_abstract_eval(_abstract_eval)
ad.deflinear2(_PLACE, _transpose)
batching.primitive_batchers[_PLACE] = _batch
mlir.register_lowering(_PLACE, flags.with_standard_promotion(_lower))
