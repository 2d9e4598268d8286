"""Translates the primitives that move elements. Every index is clamped, as XLA clamps it."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from jax_ops.compiler import arithmetic
from jax_ops.compiler.builder import INDEX, Builder
from jax_ops.compiler.values import Value
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.fusion.compiled.arithmetic import cast, choose
from jax_ops.fusion.compiled.translation import BY_NAME, Parts, Translator, translates
from jax_ops.fusion.graph import Step
from jax_ops.fusion.rules.rule import Declined

_LONGEST_SORT = 32  # It compares every pair.


@translates("reshape")
def _reshape(t: Translator, x: Parts, *, dimensions: Any, result: Any) -> Parts:
    if dimensions:
        x = t.view(x, Layout.dense(x[0].shape).transpose(list(map(int, dimensions))))
    return tuple(t.b.reshape(part, result.shape) for part in x)


@translates("iota")
def _iota(t: Translator, *, dimension: int, result: Any) -> Parts:
    if result.dtype in dtypes.INTEGERS:
        return (t.b.iota(result.shape, dimension, result.dtype),)
    length = result.shape[dimension]
    counted = dtypes.INT32 if length < 2**31 else INDEX
    numbers = cast(t, (t.b.iota((length,), 0, counted),), counted, result.dtype)
    return tuple(t.b.spread(part, result.shape, [dimension]) for part in numbers)


@translates("empty empty2")
def _empty(t: Translator, *, result: Any) -> Parts:
    return t.full(0, result.shape, result.dtype)


def _concatenate(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    pieces = zip(*filter(None, operands), strict=True)
    return [tuple(t.b.concatenate(parts, step.eqn.params["dimension"]) for parts in pieces)]


def _device_put(t: Translator, step: Step, operands: Sequence[Parts]) -> Sequence[Parts]:
    if any(device is not None for device in step.eqn.params["devices"]):
        raise Declined("it places its operands")
    return operands


BY_NAME |= {"concatenate": _concatenate, "device_put": _device_put}
BY_NAME["pvary"] = lambda t, step, operands: operands  # It changes only their type.


@translates("stack")
def _stack(t: Translator, *operands: Parts, axis: int) -> Parts:
    return tuple(t.b.stack(parts, axis) for parts in zip(*operands, strict=True))


@translates("tile")
def _tile(t: Translator, x: Parts, *, reps: Sequence[int], result: Any) -> Parts:
    shape = tuple(n for pair in zip(reps, x[0].shape, strict=True) for n in pair)
    own = range(1, len(shape), 2)
    return tuple(t.b.reshape(t.b.spread(part, shape, own), result.shape) for part in x)


@translates("pad")
def _pad(t: Translator, x: Parts, fill: Parts, *, padding_config: Any, result: Any) -> Parts:
    """A negative padding first cuts off the elements that would fall outside."""
    kept, starts, steps = [], [], []
    for (low, _, interior), length, end in zip(
        padding_config, x[0].shape, result.shape, strict=True
    ):
        low, step = int(low), int(interior) + 1
        first, last = max(-(low // step), 0), min((end - 1 - low) // step, length - 1)
        if first > last:
            return tuple(t.b.broadcast(part, result.shape) for part in fill)
        kept.append(slice(first, last + 1))
        starts.append(low + first * step)
        steps.append(step if last > first else 1)
    rank = len(starts)
    return tuple(
        t.b.place(
            result.shape,
            [t.b.broadcast(background, result.shape), t.b.index(part, tuple(kept))],
            [(0,) * rank, tuple(starts)],
            [(1,) * rank, tuple(steps)],
        )
        for part, background in zip(x, fill, strict=True)
    )


def clamped(b: Builder, index: Value, most: int) -> tuple[Value, Value]:
    """The nearest index from 0 to `most`, and whether that is the index itself."""
    if most > np.iinfo(index.dtype).max:
        index = b.cast(index, INDEX)
    nearest = b.map("minimum", b.map("maximum", index, 0), most)
    return nearest, b.map("equal", nearest, index)


def _window(base: Shape, sizes: Shape) -> Layout:
    return Layout.of(base, [Walk(n, axis, 1) for axis, n in enumerate(sizes)], [0] * len(base))


def _corner(b: Builder, starts: Sequence[Parts], base: Shape, sizes: Shape) -> dict[int, Value]:
    room = [length - size for length, size in zip(base, sizes, strict=True)]
    return {axis: clamped(b, starts[axis][0], most)[0] for axis, most in enumerate(room) if most}


@translates("dynamic_slice")
def _dynamic_slice(t: Translator, x: Parts, *starts: Parts, result: Any) -> Parts:
    shapes = x[0].shape, result.shape
    return tuple(t.b.take(part, _window(*shapes), _corner(t.b, starts, *shapes)) for part in x)


@translates("dynamic_update_slice")
def _dynamic_update_slice(t: Translator, x: Parts, update: Parts, *starts: Parts) -> Parts:
    shapes = x[0].shape, update[0].shape
    corner, axes = _corner(t.b, starts, *shapes), range(len(starts))
    if not corner:
        return update
    return tuple(
        t.b.update(*pair, _window(*shapes), corner, axes) for pair in zip(x, update, strict=True)
    )


class _Numbers(NamedTuple):
    """The dimension numbers of a gather, or of a scatter, whose fields have the same order."""

    window_axes: Sequence[int]  # Of the gathered array.
    collapsed_axes: Sequence[int]
    indexed_axes: Sequence[int]
    batch_axes: Sequence[int]
    batch_axes_of_indices: Sequence[int]


def _windows(
    b: Builder, base: Shape, indices: Value, shape: Shape, numbers: _Numbers
) -> tuple[Layout, dict[int, Value], Value]:
    """Where an array of `shape` lies in the base: a layout, its offsets, and what is in bounds."""
    dropped = (*numbers.collapsed_axes, *numbers.batch_axes)
    walked = [axis for axis in range(len(base)) if axis not in dropped]
    index_axes = [axis for axis in range(len(shape)) if axis not in numbers.window_axes]
    followed = dict(zip(numbers.window_axes, walked, strict=True))
    sizes = {axis: shape[own] for own, axis in followed.items()}
    for own, axis in zip(numbers.batch_axes_of_indices, numbers.batch_axes, strict=True):
        followed[index_axes[own]] = axis
    walks = [Walk(n, followed[k], 1) if k in followed else Walk(n) for k, n in enumerate(shape)]

    offsets, checks = {}, []
    for component, axis in enumerate(numbers.indexed_axes):
        index, is_within = clamped(
            b, b.index(indices, (..., component)), base[axis] - sizes.get(axis, 1)
        )
        offsets[axis] = b.spread(index, shape, index_axes)
        checks.append(is_within)
    is_inside = functools.reduce(functools.partial(b.map, "bitwise_and"), checks)
    return Layout.of(base, walks, [0] * len(base)), offsets, b.spread(is_inside, shape, index_axes)


@translates("gather")
def _gather(
    t: Translator,
    x: Parts,
    indices: Parts,
    *,
    dimension_numbers: Any,
    mode: Any,
    fill_value: Any,
    result: Any,
) -> Parts:
    if mode not in (lax.GatherScatterMode.CLIP, lax.GatherScatterMode.PROMISE_IN_BOUNDS, _FILL):
        raise Declined(f"we do not compile its mode {mode}")
    numbers = _Numbers(*dimension_numbers)
    layout, offsets, is_inside = _windows(t.b, x[0].shape, indices[0], result.shape, numbers)
    found = tuple(t.b.take(part, layout, offsets) for part in x)
    if mode != _FILL:
        return found
    if not isinstance(result.dtype, np.dtype):
        raise Declined("we do not fill in random keys")
    return choose(t, (is_inside,), found, t.full(fill_value, result.shape, result.dtype))


_FILL = lax.GatherScatterMode.FILL_OR_DROP


def _scatters(name: str, op: str | None) -> None:
    """Updates are applied in order, as on XLA's CPU. Strict mode has replaced those that round."""

    @translates(name)
    def translate(
        t: Translator,
        x: Parts,
        indices: Parts,
        updates: Parts,
        *,
        dimension_numbers: Any,
        mode: Any,
        update_jaxpr: Any,
    ) -> Parts:
        dtype = x[0].dtype
        if op is None:
            is_served = update_jaxpr is None
        else:
            is_by_parts = len(x) == 1 or op in ("add", "subtract")
            is_served = is_by_parts and dtype != dtypes.BOOL and arithmetic.has(op, dtype)
        if not is_served:
            raise Declined("we do not compile its way of joining updates")
        numbers = _Numbers(*dimension_numbers)
        layout, offsets, is_inside = _windows(
            t.b, x[0].shape, indices[0], updates[0].shape, numbers
        )
        is_kept = None if mode == lax.GatherScatterMode.CLIP else is_inside
        return tuple(
            t.b.update(*pair, layout, offsets, tuple(numbers.window_axes), is_kept, op)
            for pair in zip(x, updates, strict=True)
        )


for _name, _op in {"add": "add", "sub": "subtract", "mul": "multiply"}.items():
    _scatters(f"scatter-{_name}", _op)
_scatters("scatter-max", "maximum")
_scatters("scatter-min", "minimum")
_scatters("scatter", None)


def _sort(t: Translator, step: Step, operands: Sequence[Parts]) -> Sequence[Parts]:
    """Each element goes to the position that counts those before it."""
    b, axis, shape = t.b, step.eqn.params["dimension"], operands[0][0].shape
    if shape[axis] > _LONGEST_SORT or not (t.is_in_loop or math.prod(shape) == shape[axis]):
        raise Declined("it is too long to compare every pair")
    keys = operands[: step.eqn.params["num_keys"]]
    if any(key[0].dtype in dtypes.FLOATS for key in keys):
        assert step.rule.definition is not None
        return t.expand(step, step.rule.definition, operands)

    rank, pairs = len(shape), (*shape, shape[axis])
    as_other = [rank if k == axis else k for k in range(rank)]
    own, other = (b.iota(pairs, k, dtypes.INT32) for k in (axis, rank))
    is_before = b.map("less", other, own)
    for (key,) in reversed(keys):
        mine, theirs = b.spread(key, pairs, range(rank)), b.spread(key, pairs, as_other)
        is_before = b.map(
            "where", b.map("equal", theirs, mine), is_before, b.map("less", theirs, mine)
        )
    places = b.reduce("add", [b.cast(is_before, dtypes.INT32)], [rank])
    walks = [Walk(n) if k == axis else Walk(n, k, 1) for k, n in enumerate(shape)]
    layout = Layout.of(shape, walks, [0] * rank)
    return [
        tuple(b.update(b.empty(shape, x.dtype), x, layout, {axis: places}, ()) for x in parts)
        for parts in operands
    ]


BY_NAME["sort"] = _sort
