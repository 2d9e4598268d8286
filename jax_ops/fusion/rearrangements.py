"""JAX's primitives that only pick or repeat elements, as layouts over their operand's base."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from jax_ops.fusion import jaxprs
from jax_ops.layout import Layout, Shape, Walk


def compose(inner: Layout, outer: Layout) -> Layout:
    """The view `outer` of the view `inner`, over the base of `inner`."""
    inner_walks, starts = inner.walks, list(inner.starts)
    for walk, start in zip(inner_walks, outer.starts, strict=True):
        if walk.axis is not None:
            starts[walk.axis] += start * walk.step

    def through(walk: Walk) -> Walk:
        along = Walk(1) if walk.axis is None else inner_walks[walk.axis]
        return Walk(walk.length, along.axis, along.step * walk.step)

    return Layout.of(inner.base_shape, map(through, outer.walks), starts)


def _broadcast(x: Shape, result: Shape, *, broadcast_dimensions: Any, **_: Any) -> Layout:
    walks = [Walk(length) for length in result]
    for axis, at in enumerate(broadcast_dimensions):
        if x[axis] != 1:
            walks[at] = Walk(x[axis], axis, 1)
    return Layout.of(x, walks, [0] * len(x))


def _slice(x: Shape, result: Shape, *, start_indices: Any, strides: Any, **_: Any) -> Layout | None:
    steps = strides or [1] * len(x)
    if any(map(jax.export.is_symbolic_dim, (*start_indices, *steps))):
        return None
    return Layout.of(x, map(Walk, result, range(len(x)), map(int, steps)), map(int, start_indices))


def _reverse(x: Shape, result: Shape, *, dimensions: Any) -> Layout | None:
    if any(jax.export.is_symbolic_dim(x[axis]) for axis in dimensions):
        return None
    keys = (slice(None, None, -1 if axis in dimensions else None) for axis in range(len(x)))
    return Layout.dense(x).index(tuple(keys))


def _change_unit_axes(x: Shape, result: Shape) -> Layout | None:
    """Any other reshape stays with XLA, where it is free."""
    only_units = [n for n in x if n != 1] == [n for n in result if n != 1]
    return Layout.dense(x).reshape(result) if only_units else None


_LAYOUTS: dict[str, Callable[..., Layout | None]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": lambda x, y, *, dimensions, **_: None if dimensions else _change_unit_axes(x, y),
    "rev": _reverse,
    "slice": _slice,
    "squeeze": lambda x, y, **_: _change_unit_axes(x, y),
    "transpose": lambda x, y, *, permutation: Layout.dense(x).transpose(
        list(map(int, permutation))
    ),
}


def layouts_of(eqn: JaxprEqn) -> list[Layout] | None:
    """Each result as a view of the equation's one operand; None if they are not such views."""
    name = eqn.primitive.name
    if name not in _LAYOUTS and name not in ("split", "unstack"):
        return None
    shape, *results = (aval.shape for aval in jaxprs.types(eqn.invars, eqn.outvars))
    if any(0 in lengths for lengths in (shape, *results)):
        return None
    if name in _LAYOUTS:
        layout = _LAYOUTS[name](shape, results[0], **eqn.params)
        return [layout] if layout else None

    axis = eqn.params["axis"]
    if jax.export.is_symbolic_dim(shape[axis]):
        return None
    pieces, start = [], 0
    for result in results:
        stop = start + (result[axis] if name == "split" else 1)
        key = slice(start, stop) if name == "split" else start
        pieces.append(Layout.dense(shape).index((*[slice(None)] * axis, key)))
        start = stop
    return pieces
