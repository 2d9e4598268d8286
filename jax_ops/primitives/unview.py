"""The transpose of a view: it puts elements where the view would read them, among zeros.

For the view `[4:0:-2]` of six elements, it takes [a, b] to [0, 0, b, 0, a, 0]. The view reads no
element twice, so this only moves data, and must keep every bit on any devices.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad

from jax_ops.core import sharding, views
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.core.views import Layouts, View
from jax_ops.lowering import partition
from jax_ops.primitives.kind import Caller, Kind, Params, Signature


def unview(x: Array, layout: Layout) -> Array:
    """An array of the layout's base shape, whose view is x."""
    if layout.is_reshape():
        return sharding.reshape(x, layout.base_shape)
    return _UNVIEW.apply([x], layout=layout)


def _walks_by_base_axis(layout: Layout) -> list[Walk]:
    found = {walk.axis: walk for walk in layout.walks}
    return [found.get(axis, Walk(1, axis, 1)) for axis in range(len(layout.base_shape))]


def _padded_axes(layout: Layout) -> list[int]:
    """The axes of the base that the view does not simply run along."""
    walks = enumerate(_walks_by_base_axis(layout))
    return [axis for axis, walk in walks if walk != (layout.base_shape[axis], axis, 1)]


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


def _spread_out(x: View, layout: Layout, devices: int) -> Array:
    """x may be a shard, along the axes that need no padding."""
    sources = {base_axis: axis for axis, base_axis in enumerate(layout.axes)}
    in_base_order = [
        Walk(x.shape[sources[axis]], sources[axis], 1) if axis in sources else Walk(1)
        for axis in range(len(layout.base_shape))
    ]
    turned = x.layout.then(Layout.of(x.shape, in_base_order, [0] * x.ndim))

    def pad(array: Array) -> Array:
        walks = _walks_by_base_axis(layout)
        for k in _padded_axes(layout):
            array = _pad(array, k, walks[k], layout.starts[k], layout.base_shape[k], devices)
        return array

    array = views.rearrange(View(x.base, turned))
    return pad(array) if devices == 1 else partition.on_bits(pad, array)


class _Unview(Kind):
    """XLA does the work, so it has no call of its own."""

    def signature(self, shapes: Sequence[Shape], /, layout: Layout) -> Signature:
        return Signature(layout.base_shape, [layout.axes], whole=_padded_axes(layout))

    def result_type(self, avals: Sequence[Any], /, *_: Any, **params: Any) -> tuple[Any, bool]:
        return avals[0].dtype, avals[0].weak_type

    def reference(self, x: Array, layout: Layout) -> Array:
        return _spread_out(views.view(x), layout, 1)

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        return [_spread_out(operands[0], params["layout"], caller.devices)]

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        if type(cotangent) is ad.Zero:
            return [None]
        read = views.materialize(View(jnp.asarray(cotangent), params["layout"]))
        aval = bases[0].aval
        return [sharding.reshard(read, sharding.spec_of(aval), aval.sharding.mesh)]

    def batch(
        self, bases: Sequence[Array], axes: Sequence[Any], /, layouts: Layouts, **params: Any
    ) -> tuple[Array, int]:
        x, layout = jnp.moveaxis(bases[0], axes[0], 0), params["layout"]
        if x.shape[0] == 0:
            return jnp.zeros_like(x, shape=(0, *layout.base_shape)), 0
        return unview(x, layout.batched(x.shape[0], 0)), 0


_UNVIEW = _Unview("unview")
