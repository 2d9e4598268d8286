"""Computes one element of a value, or a vector of them, from the stages that it depends on."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from jax_ops.compiler import arithmetic
from jax_ops.compiler.accumulators import reduce_unrolled
from jax_ops.compiler.assembly import Function, Register, integer
from jax_ops.compiler.buffers import Buffer
from jax_ops.compiler.builder import INDEX
from jax_ops.compiler.indices import ZERO, Index, Indices, weighted_sum
from jax_ops.compiler.stages import common_axes
from jax_ops.compiler.values import (
    Constant,
    Iota,
    Map,
    Place,
    Reduce,
    Reshape,
    Value,
    View,
    dense_strides,
)
from jax_ops.core.layout import Layout, Shape


class Stored(Protocol):
    """Where the stages are, for the function that is being written."""

    def is_stage(self, value: Value) -> bool: ...
    def scalars(self, value: Value) -> Sequence[Register] | None: ...
    def buffer(self, value: Value) -> Buffer: ...


def positions(shape: Shape) -> Iterator[Indices]:
    return itertools.product(*([Index(i) for i in range(length)] for length in shape))


class Elements:
    def __init__(self, f: Function, stored: Stored) -> None:
        self.f = f
        self.stored = stored

    def at(self, value: Value, position: Indices) -> Register:
        """It is a scalar if the element is the same in every lane."""
        is_stage = self.stored.is_stage(value)
        if is_stage and value.is_small and not any(index.terms for index in position):
            offset = weighted_sum(position, dense_strides(value.shape)).constant
            if isinstance(value, Constant):
                return arithmetic.literal(value.array.flat[offset], value.dtype)
            if scalars := self.stored.scalars(value):
                return scalars[offset]
        if (found := self.f.recall((value, position))) is None:
            if is_stage:
                buffer = self.stored.buffer(value)
                found = buffer.load(self.f, buffer.offset(position))
            else:
                found = self.computed(value, position)
            self.f.remember((value, position), found)
        return found

    def computed(self, value: Value, position: Indices) -> Register:
        """From its operands, even if it is a stage."""
        if isinstance(value, Map):
            operands = [self.at(x, position) for x in value.operands]
            dtype = value.operands[-1].dtype
            return arithmetic.compute(self.f, value.op, dtype, operands, value.dtype)
        if isinstance(value, View):
            moved = self.moved(value.layout, value.axes, value.operands[1:], position)
            return self.at(value.operands[0], moved)
        if isinstance(value, Constant):
            return self.at(value, position)
        if isinstance(value, Iota):
            return position[0].register(self.f, arithmetic.element_of(value.dtype))
        if isinstance(value, Reshape):
            return self.at(value.operands[0], _reshaped(value, position))
        if isinstance(value, Place):
            return self._placed(value, position)
        assert isinstance(value, Reduce)
        shape = value.operands[0].shape
        terms = [
            [self.at(x, term_position(value, position, reduced)) for x in value.operands]
            for reduced in positions(tuple(shape[axis] for axis in value.axes))
        ]
        return reduce_unrolled(self.f, value, terms)

    def moved(
        self, layout: Layout, axes: Sequence[int], offsets: Sequence[Value], position: Indices
    ) -> Indices:
        """The position in the base of a view."""
        found = list(map(Index, layout.starts))
        for index, axis, step in zip(position, layout.axes, layout.steps, strict=True):
            if axis is not None:
                found[axis] = found[axis].plus(index, step)
        for axis, offset in zip(axes, offsets, strict=True):
            x = arithmetic.cast(self.f, self.at(offset, position), offset.dtype, INDEX)
            found[axis] = found[axis].plus(int(x.name) if x.name.isdigit() else Index.of(x))
        return tuple(found)

    def _placed(self, value: Place, position: Indices) -> Register:
        """A piece that may not hold the element is read at its start, and then not chosen."""
        f, choices = self.f, list[tuple[Register | None, Value, Indices]]()
        for piece, starts, steps in zip(value.operands, value.starts, value.steps, strict=True):
            is_inside, own = None, list(position)
            for axis, length in enumerate(piece.shape):
                index = position[axis].plus(-starts[axis])
                if length == value.shape[axis]:
                    continue
                if not index.terms:
                    count, gap = divmod(index.constant, steps[axis])
                    if gap or not 0 <= count < length:
                        break
                    own[axis] = Index(count)
                    continue
                x = index.register(f)
                fits = f.binary("icmp ult", x, integer(length))
                is_inside = f.binary("and", is_inside, fits) if is_inside else fits
                own[axis] = ZERO if length == 1 else Index.of(f.select(fits, x, integer(0)))
            else:
                choices = [*(choices if is_inside else ()), (is_inside, piece, tuple(own))]
        found = self.at(*choices[0][1:])
        for is_inside, piece, at in choices[1:]:
            assert is_inside is not None
            found = f.select(is_inside, self.at(piece, at), found)
        return found


def term_position(value: Reduce, kept: Indices, reduced: Indices) -> Indices:
    by_axis = dict(zip((*value.kept_axes, *value.axes), (*kept, *reduced), strict=True))
    return tuple(by_axis[axis] for axis in range(len(by_axis)))


def _reshaped(value: Reshape, position: Indices) -> Indices:
    """A large operand is stored, so its last index may stand for all the axes that change."""
    old, strides = value.operands[0].shape, dense_strides(value.shape)
    if value.is_small:
        offset = weighted_sum(position, strides).constant
        return tuple(Index(int(i)) for i in np.unravel_index(offset, old))
    found, rest = [ZERO] * len(old), list(position)
    for own, theirs in common_axes(value.shape, old):
        found[theirs], rest[own] = position[own], ZERO
    found[-1] = weighted_sum(rest, strides, found[-1])
    return tuple(found)
