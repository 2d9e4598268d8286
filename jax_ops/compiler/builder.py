"""Makes the values of a program: each only once, and outside every loop that it can leave."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from jax_ops.compiler import arithmetic
from jax_ops.compiler.values import (
    SMALL,
    Apply,
    Branch,
    Call,
    Constant,
    Control,
    Empty,
    Input,
    Iota,
    Loop,
    Map,
    Outcome,
    Parameter,
    Place,
    Program,
    Reduce,
    Reshape,
    Scope,
    Update,
    Value,
    View,
    is_unrolled,
)
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape, Walk

V = TypeVar("V", bound=Value)

INDEX = np.dtype(np.int64)

_LOOP_WEIGHT = 8  # About the instructions that one value adds to a loop.


class Builder:
    def __init__(self) -> None:
        self._root = self._scope = Scope()
        self._inputs: list[Input] = []
        self._values: list[Value] = []
        self._known: dict[Any, Any] = {}
        self.weight = 0  # Roughly the number of instructions so far.

    def finish(self, outputs: Sequence[Value]) -> Program:
        self._set_results(outputs)
        return Program(self._inputs, self._root, self._values)

    def input(self, shape: Shape, dtype: DType) -> Value:
        self._inputs.append(self._add(Input(shape, dtype, ()), self._root))
        return self._inputs[-1]

    def constant(self, number: Any, dtype: DType) -> Value:
        array = np.asarray(number, dtype)
        assert array.size <= SMALL
        key = (array.shape, dtype, array.tobytes())
        if key not in self._known:
            self._known[key] = self._add(Constant(array.shape, dtype, (), array), self._root)
        found: Value = self._known[key]
        return found

    def empty(self, shape: Shape, dtype: DType) -> Value:
        return self._add(Empty(shape, dtype, ()), self._scope)

    def iota(self, shape: Shape, axis: int, dtype: DType) -> Value:
        return self.spread(self._once(Iota, (shape[axis],), dtype, ()), shape, [axis])

    def map(self, op: str, *operands: Value | int, dtype: DType | None = None) -> Value:
        """Operands broadcast as in NumPy, and a number has the dtype of the last array.

        `dtype` is the result's, which a cast must give.
        """
        last = [x for x in operands if isinstance(x, Value)][-1]
        arrays = [x if isinstance(x, Value) else self.constant(x, last.dtype) for x in operands]
        shape = last.shape
        if any(x.shape != shape for x in arrays):
            shape = np.broadcast_shapes(*(x.shape for x in arrays))
            arrays = [self.broadcast(x, shape) for x in arrays]
        if dtype is None:
            dtype = dtypes.BOOL if op in arithmetic.PREDICATES else last.dtype
        return self._once(Map, shape, dtype, tuple(arrays), op)

    def cast(self, x: Value, dtype: DType) -> Value:
        return x if x.dtype == dtype else self.map("cast", x, dtype=dtype)

    def apply(
        self,
        code: int,
        kernel_dtype: DType,
        operands: Sequence[Value],
        rank: int,
        shape: Shape,
        dtype: DType,
    ) -> Value:
        return self._once(Apply, shape, dtype, tuple(operands), code, kernel_dtype, rank)

    def call(
        self,
        description: Sequence[int],
        has_extents: bool,
        operands: Sequence[Value],
        shape: Shape,
        dtype: DType,
    ) -> Value:
        stored = tuple(map(_without_reshape, map(self._in_memory, operands)))
        return self._once(Call, shape, dtype, stored, tuple(description), has_extents)

    # Rearrangements.

    def view(self, x: Value, layout: Layout | None) -> Value:
        if layout is None:
            return x
        if isinstance(x, View) and not x.axes:
            layout, x = x.layout.then(layout), x.operands[0]
        if layout.shape == x.shape and layout == Layout.dense(x.shape):
            return x
        return self._once(View, layout.shape, x.dtype, (x,), layout)

    def broadcast(self, x: Value, shape: Shape) -> Value:
        return x if x.shape == shape else self.view(x, Layout.dense(x.shape).broadcast_to(shape))

    def spread(self, x: Value, shape: Shape, axes: Sequence[int]) -> Value:
        """Broadcasts x to the shape, of which `axes` are its own."""
        walks = [Walk(length) for length in shape]
        for own, axis in enumerate(axes):
            if x.shape[own] != 1:
                walks[axis] = Walk(shape[axis], own, 1)
        return self.view(x, Layout.of(x.shape, walks, [0] * len(x.shape)))

    def index(self, x: Value, key: Any) -> Value:
        return self.view(x, Layout.dense(x.shape).index(key))

    def reshape(self, x: Value, shape: Shape) -> Value:
        """Axes that are only cut make a view, so x need not be stored."""
        if isinstance(x, Reshape):
            return self.reshape(x.operands[0], shape)
        if layout := _cutting(x.shape, shape):
            return self.view(x, layout)
        if isinstance(x, View) and not x.axes and not x.is_small and not x.layout.is_reshape():
            layout = x.layout.reshape(shape)
            if layout is not None:
                return self.view(self.reshape(x.operands[0], layout.base_shape), layout)
        return self._once(Reshape, shape, x.dtype, (_without_reshape(self._in_memory(x)),))

    def take(self, x: Value, layout: Layout, offsets: dict[int, Value]) -> Value:
        """The view, moved along each of these axes of x by an array that broadcasts to it."""
        if not offsets:
            return self.view(x, layout)
        moves = [self.broadcast(offset, layout.shape) for offset in offsets.values()]
        return self._once(View, layout.shape, x.dtype, (x, *moves), layout, tuple(offsets))

    def place(
        self, shape: Shape, pieces: Sequence[Value], starts: Sequence[Shape], steps: Sequence[Shape]
    ) -> Value:
        if pieces[-1].shape == shape:
            return pieces[-1]
        return self._once(Place, shape, pieces[0].dtype, tuple(pieces), tuple(starts), tuple(steps))

    def concatenate(self, pieces: Sequence[Value], axis: int) -> Value:
        rank, length, starts = len(pieces[0].shape), 0, []
        for piece in pieces:
            starts.append(tuple(length if k == axis else 0 for k in range(rank)))
            length += piece.shape[axis]
        shape = tuple(length if k == axis else n for k, n in enumerate(pieces[0].shape))
        return self.place(shape, pieces, starts, [(1,) * rank] * len(pieces))

    def stack(self, pieces: Sequence[Value], axis: int) -> Value:
        key = (*[slice(None)] * axis, None)
        return self.concatenate([self.index(piece, key) for piece in pieces], axis)

    def update(
        self,
        x: Value,
        updates: Value,
        layout: Layout,
        offsets: dict[int, Value],
        window_axes: Sequence[int],
        is_kept: Value | None = None,
        op: str | None = None,
    ) -> Value:
        others = [is_kept or self.constant(True, dtypes.BOOL), *offsets.values()]
        operands = self._in_memory(x), updates, *(self.broadcast(y, updates.shape) for y in others)
        update = Update(x.shape, x.dtype, operands, layout, tuple(offsets), tuple(window_axes), op)
        return self._add(update, self._scope)

    def reduce(self, op: str, operands: Sequence[Value], axes: Sequence[int]) -> Value:
        x = operands[0]
        shape = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
        return self._once(Reduce, shape, x.dtype, tuple(operands), op, tuple(sorted(axes)))

    def sum(self, x: Value, axes: Sequence[int], *, exact: bool) -> Value:
        """Unless it must be exact, a sum of a few floats adds them in order."""
        count = math.prod(x.shape[axis] for axis in axes)
        is_plain = count <= 2 or (not exact and is_unrolled(x.size // count, count))
        return self.reduce("add" if is_plain or x.dtype not in dtypes.FLOATS else "sum", [x], axes)

    # Control flow.

    def loop(
        self, initial: Sequence[Value], step: Callable[[Sequence[Value]], Sequence[Value]]
    ) -> Sequence[Value]:
        """Applies `step` for as long as the first value, a bool, is true."""
        operands = tuple(map(self._in_memory, initial))
        with self._inner_scope(self._scope.outermost or self._scope) as body:
            parameters = [self._add(Parameter(x.shape, x.dtype, ()), body) for x in initial]
            self._set_results(step(parameters), parameters)
        return self._control(Loop((), dtypes.BOOL, operands, [body], parameters), initial)

    def branch(
        self, selector: Value, arms: Sequence[Callable[[], Sequence[Value]]]
    ) -> Sequence[Value]:
        """The selector must be the position of an arm."""
        scopes = []
        for arm in arms:
            with self._inner_scope(None) as scope:
                self._set_results(arm())
            scopes.append(scope)
        return self._control(Branch((), dtypes.BOOL, (selector,), scopes), scopes[0].results)

    @contextlib.contextmanager
    def _inner_scope(self, outermost: Scope | None) -> Iterator[Scope]:
        outer, known = self._scope, len(self._known)
        inner = self._scope = Scope(outer.depth + 1, outermost)
        try:
            yield inner
        finally:
            self._scope = outer
            added = [self._known.popitem() for _ in range(len(self._known) - known)]
            self._known.update(item for item in added if item[1].scope is not inner)

    def _control(self, control: Control, like: Sequence[Value]) -> Sequence[Value]:
        self._add(control, self._scope)
        control.outcomes = [
            self._add(Outcome(x.shape, x.dtype, (control,)), self._scope) for x in like
        ]
        return control.outcomes

    def _set_results(self, results: Sequence[Value], parameters: Sequence[Value] = ()) -> None:
        """Each large result is computed in the scope, so that it can be written where it must go.

        The exception is a parameter that a loop leaves as it is.
        """
        scope = self._scope
        for position, x in enumerate(results):
            is_unchanged = bool(parameters) and x is parameters[position]
            if not x.is_small and not is_unchanged:
                x = self._in_memory(x)
                if x.scope is not scope or isinstance(x, Input | Parameter) or x in scope.results:
                    x = self._copy(x)
            scope.results.append(x)

    def _in_memory(self, x: Value) -> Value:
        """The same array, as a value that is worth storing. A view is not: others may share it."""
        if x.is_small or not isinstance(x, View | Iota) or (isinstance(x, View) and x.axes):
            return x
        if isinstance(x, View) and x.layout.is_reshape():
            base = _without_reshape(self._in_memory(x.operands[0]))
            return self._once(Reshape, x.shape, x.dtype, (base,))
        return self._copy(x)

    def _copy(self, x: Value) -> Value:
        return self._add(Map(x.shape, x.dtype, (x,), "copy"), self._scope)

    def _once(
        self, kind: type[V], shape: Shape, dtype: DType, operands: tuple[Value, ...], *fields: Any
    ) -> V:
        key = (kind, shape, dtype, operands, fields)
        if key not in self._known:
            scope = self._scope.outermost or self._scope
            for operand in operands:
                if operand.scope.depth > scope.depth:
                    scope = operand.scope
            self._known[key] = self._add(kind(shape, dtype, operands, *fields), scope)
        found: V = self._known[key]
        return found

    def _add(self, value: V, scope: Scope) -> V:
        value.scope, value.number = scope, len(self._values)
        self._values.append(value)
        if not isinstance(value, View | Place | Reshape):
            self.weight += value.size if value.is_small else _LOOP_WEIGHT
        if isinstance(value, Reduce):
            self.weight += min(value.operands[0].size, SMALL * SMALL)
        return value


def _without_reshape(x: Value) -> Value:
    return x.operands[0] if isinstance(x, Reshape) else x


def _cutting(old: Shape, new: Shape) -> Layout | None:
    """The layout of a reshape in which no new axis spans two old ones; None for any other."""
    walks, axis, remaining = [], -1, 1
    for length in new:
        while remaining == 1 and length != 1:
            axis += 1
            remaining = old[axis]
        if remaining % length:
            return None
        remaining //= length
        walks.append(Walk(length, axis, remaining))
    return Layout.of(old, walks, [0] * len(old))
