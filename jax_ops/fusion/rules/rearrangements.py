"""Rules for the primitives that only pick or repeat elements: layouts over their operand."""

import itertools
from typing import Any

import jax

from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.fusion.rules.rule import Function, always, rule


def _broadcast(x: Shape, *, broadcast_dimensions: Any, result: Any) -> list[Layout]:
    walks = [Walk(length) for length in result.shape]
    for axis, at in enumerate(broadcast_dimensions):
        if x[axis] != 1:
            walks[at] = Walk(x[axis], axis, 1)
    return [Layout.of(x, walks, [0] * len(x))]


def _slice(x: Shape, *, start_indices: Any, strides: Any, result: Any) -> list[Layout] | None:
    steps = strides or [1] * len(x)
    if any(map(jax.export.is_symbolic_dim, (*start_indices, *steps))):
        return None
    walks = map(Walk, result.shape, range(len(x)), map(int, steps))
    return [Layout.of(x, walks, map(int, start_indices))]


def _reverse(x: Shape, *, dimensions: Any) -> list[Layout] | None:
    if any(jax.export.is_symbolic_dim(x[axis]) for axis in dimensions):
        return None
    keys = (slice(None, None, -1 if axis in dimensions else None) for axis in range(len(x)))
    return [Layout.dense(x).index(tuple(keys))]


def _change_unit_axes(x: Shape, *, result: Any) -> list[Layout] | None:
    """Any other reshape stays with XLA, where it is free."""
    if [n for n in x if n != 1] != [n for n in result.shape if n != 1]:
        return None
    layout = Layout.dense(x).reshape(result.shape)
    assert layout is not None
    return [layout]


def _reshape(x: Shape, *, dimensions: Any, result: Any) -> list[Layout] | None:
    return None if dimensions else _change_unit_axes(x, result=result)


def _transpose(x: Shape, *, permutation: Any) -> list[Layout]:
    return [Layout.dense(x).transpose(list(map(int, permutation)))]


def _pieces(x: Shape, axis: int, keys: Any) -> list[Layout] | None:
    if jax.export.is_symbolic_dim(x[axis]):
        return None
    return [Layout.dense(x).index((*[slice(None)] * axis, key)) for key in keys]


def _split(x: Shape, *, axis: int, sizes: Any) -> list[Layout] | None:
    edges = [0, *itertools.accumulate(sizes)]
    return _pieces(x, axis, itertools.starmap(slice, itertools.pairwise(edges)))


def _unstack(x: Shape, *, axis: int, results: Any) -> list[Layout] | None:
    return _pieces(x, axis, range(len(results)))


def _rearranges(name: str, view: Function, parameters: str = "") -> None:
    """`parameters` are those that the result's type accounts for."""
    rule(name, parameters, view=view, is_exact=always, copies=True)


_rearranges("broadcast_in_dim", _broadcast, "shape sharding")
_rearranges("reshape", _reshape, "new_sizes sharding")
_rearranges("rev", _reverse)
_rearranges("slice", _slice, "limit_indices")
_rearranges("split", _split)
_rearranges("squeeze", _change_unit_axes, "dimensions")
_rearranges("transpose", _transpose)
_rearranges("unstack", _unstack)
