"""Where the elements of a view lie in its base array. Pure bookkeeping: no array is touched.

Each axis of a view is a walk: some number of elements, a fixed step apart along one axis of the
base. For x of shape (4, 6):

    view                               walks, as (length, base axis, step)    starts
    x                                  (4, 0, 1), (6, 1, 1)                   (0, 0)
    x[1:, ::2].T                       (3, 1, 2), (3, 0, 1)                   (1, 0)
    x[2, ::-1], broadcast to (5, 6)    (5, None, 0), (6, 1, -1)               (2, 5)

A layout names the base's axes, and holds no flat strides, so that it stays true of each shard.
"""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

Shape = tuple[int, ...]

_MAX_ELEMENTS = 2**59  # At 16 bytes each, any more would overflow a 64-bit size.


def overflows(shape: Shape) -> bool:
    """Whether the size of such an array overflows. Empty and symbolic axes count as length 1."""
    return math.prod(n for n in shape if isinstance(n, int) and n) > _MAX_ELEMENTS


class Walk(NamedTuple):
    """An axis of a view: `length` elements, `step` apart along `axis` of the base."""

    length: int
    axis: int | None = None  # None, with a step of 0, stays in place.
    step: int = 0


@dataclass(frozen=True)
class Layout:
    """Element i of the view is at `starts`, moved by i[k] * steps[k] along base axis axes[k]."""

    base_shape: Shape
    shape: Shape
    axes: tuple[int | None, ...]
    steps: tuple[int, ...]
    starts: tuple[int, ...]

    @classmethod
    def of(cls, base_shape: Shape, walks: Iterable[Walk], starts: Iterable[int]) -> Self:
        """Makes a layout in the one form that equal views share.

        An axis of length 1 has no base axis, and nor has any axis of an empty view.
        """
        walks = list(walks)
        shape = tuple(walk.length for walk in walks)
        if overflows(shape):
            raise ValueError(f"the size of shape {shape} overflows")
        empty = 0 in shape
        walks = [Walk(w.length) if empty or w.length == 1 or w.step == 0 else w for w in walks]
        return cls(
            base_shape,
            shape,
            tuple(walk.axis for walk in walks),
            tuple(walk.step for walk in walks),
            tuple(0 if empty else start for start in starts),
        )

    @classmethod
    def dense(cls, shape: Shape) -> Self:
        """The layout of a whole array of this shape."""
        return cls.of(shape, (Walk(n, axis, 1) for axis, n in enumerate(shape)), [0] * len(shape))

    @property
    def walks(self) -> list[Walk]:
        return list(map(Walk, self.shape, self.axes, self.steps))

    @property
    def shared_axes(self) -> set[int]:
        """The base axes that several axes of the view walk, as those of `as_strided` do."""
        return {axis for axis in self.axes if axis is not None and self.axes.count(axis) > 1}

    def words(self, loop_rank: int = 0) -> list[int]:
        """Encodes it for xla_ffi/calls/layout.h, with broadcast axes in front up to `loop_rank`."""
        walks = [Walk(1)] * (loop_rank - len(self.shape)) + self.walks
        moves = [(-1 if walk.axis is None else walk.axis, walk.step) for walk in walks]
        return [word for move in moves for word in move] + list(self.starts)

    def strides(self) -> tuple[list[int], int]:
        """The strides and the offset, in elements of the flattened base."""
        of_base = [math.prod(self.base_shape[axis + 1 :]) for axis in range(len(self.base_shape))]
        strides = [0 if axis is None else step * of_base[axis] for _, axis, step in self.walks]
        offset = sum(start * stride for start, stride in zip(self.starts, of_base, strict=True))
        return strides, offset

    def is_reshape(self) -> bool:
        """Whether it holds just the elements of its base, in their order."""
        if math.prod(self.shape) != math.prod(self.base_shape):
            return False
        return 0 in self.shape or self.strides() == Layout.dense(self.shape).strides()

    def without_repeats(self) -> Self:
        """Undoes broadcasting: each axis that stays in place gets length 1."""
        return self._with(Walk(1) if walk.axis is None else walk for walk in self.walks)

    def transpose(self, order: Sequence[int]) -> Self:
        rank = len(self.shape)
        within = [axis % rank if -rank <= axis < rank else None for axis in order]
        if len(within) != rank or set(within) != set(range(rank)):
            raise ValueError(f"{tuple(order)} is not an order of {rank} axes")
        return self._with([self.walks[axis] for axis in order])

    def broadcast_to(self, shape: Shape) -> Self:
        extra = len(shape) - len(self.shape)
        if extra < 0 or any(
            old not in (1, new) for old, new in zip(self.shape, shape[extra:], strict=True)
        ):
            raise ValueError(f"shape {self.shape} does not broadcast to {shape}")
        walks = [Walk(1)] * extra + self.walks
        return self._with(walk._replace(length=n) for walk, n in zip(walks, shape, strict=True))

    def index(self, key: Any) -> Self:
        """NumPy's basic indexing."""
        remaining, walks, starts = self.walks, [], list(self.starts)
        for item in _expand_ellipsis(key if isinstance(key, tuple) else (key,), len(self.shape)):
            if item is None:
                walks.append(Walk(1))
                continue
            walk = remaining.pop(0)
            if item == slice(None):  # It needs no arithmetic, so the length may be symbolic.
                first = 0
                walks.append(walk)
            elif isinstance(item, slice):
                chosen = range(walk.length)[item]
                first = chosen.start
                walks.append(Walk(len(chosen), walk.axis, walk.step * chosen.step))
            elif -walk.length <= item < walk.length:
                first = item % walk.length
            else:
                raise IndexError(f"index {item} is outside an axis of length {walk.length}")
            if walk.axis is not None:
                starts[walk.axis] += first * walk.step
        return self.of(self.base_shape, walks, starts)

    def reshape(self, shape: Shape) -> Self | None:
        """The same elements in another shape of the same size, or None if that would take a copy.

        The result may be over a reshaped base. With x of shape (4, 6), `x[:, :4]` has 4 runs of 4
        evenly spaced elements. So it can become (4, 2, 2), but not (2, 8), whose rows span two.
        """
        moving = [walk for walk in self.walks if walk.length != 1]
        if 0 in shape:
            return self._with(map(Walk, shape))
        if [walk.length for walk in moving] == [n for n in shape if n != 1]:
            return self._with([Walk(1) if n == 1 else moving.pop(0) for n in shape])
        if self.is_reshape():
            return self.dense(shape)

        # Each new axis must be cut from one run of evenly spaced elements.
        strides, offset = self.strides()
        runs = _merge_runs(self.shape, strides)
        walks: list[Walk] = []
        for length in reversed(shape):
            if length == 1:
                walks.append(Walk(1))
                continue
            run_length, stride = runs.pop()
            if run_length % length:
                return None
            walks.append(Walk(length, 0, stride))
            if run_length > length:
                runs.append((run_length // length, stride * length))
        flat = self.of((math.prod(self.base_shape),), reversed(walks), [offset])
        return flat._with_base_axes(self.base_shape)

    def _with_base_axes(self, old_shape: Shape) -> Self:
        """Reshapes a flat base into as many axes as it can, with no walk running over one's end.

        Only a base axis that is walked once can be split between devices. For example, let a view
        of shape (4, 2, 2) have strides (6, 2, 1) over 24 elements. A base of shape (4, 3, 2) gives
        each of its walks an axis of its own.
        """
        (size,), (offset,) = self.base_shape, self.starts
        moving = [walk for walk in self.walks if walk.step != 0]
        # The new base's strides are chosen from the old base's, and then from the walks' steps.
        old_strides = [math.prod(old_shape[axis:]) for axis in range(1, len(old_shape))]
        candidates = [*old_strides, *(abs(walk.step) for walk in moving)]
        if not all(isinstance(n, int) for n in (size, offset, *candidates, *self.shape)):
            return self
        chosen = {1, size}
        for stride in candidates:
            # The walks that do not move by whole rows of that length must stay within one row.
            within_row = [(walk.length, walk.step) for walk in moving if walk.step % stride != 0]
            low, high = _reach(offset % stride, within_row)
            nests = all(max(stride, other) % min(stride, other) == 0 for other in chosen)
            if low >= 0 and high < stride and nests:
                chosen.add(stride)
        if len(chosen) == 1:
            return self
        spans = sorted(chosen, reverse=True)
        strides = spans[1:]

        def on_new_base(walk: Walk) -> Walk:
            axis = next(axis for axis, stride in enumerate(strides) if walk.step % stride == 0)
            return Walk(walk.length, axis, walk.step // strides[axis])

        shape = tuple(span // stride for span, stride in itertools.pairwise(spans))
        starts = [offset // stride % length for stride, length in zip(strides, shape, strict=True)]
        return self.of(shape, map(on_new_base, self.walks), starts)

    def restride(self, shape: Shape, strides: Sequence[int], offset: int) -> Self:
        """`as_strided` of this view, which has one axis. The strides count its own elements."""
        ((size, axis, step),) = self.walks
        if len(strides) != len(shape):
            raise ValueError(f"shape {shape} needs {len(shape)} strides, not {len(strides)}")
        low, high = _reach(offset, zip(shape, strides, strict=True))
        if 0 not in shape and not 0 <= low <= high < size:
            raise IndexError(f"it reaches elements {low} to {high} of an array of {size}")
        starts = list(self.starts)
        if axis is not None:
            starts[axis] += offset * step
        walks = (Walk(n, axis, stride * step) for n, stride in zip(shape, strides, strict=True))
        return self.of(self.base_shape, walks, starts)

    def batched(self, size: int, base_axis: int | None) -> Self:
        """Adds a first axis of length `size`, for `vmap`.

        It walks a new axis of the base, at position `base_axis`. Given None, it is broadcast.
        """
        if base_axis is None:
            return self._with([Walk(size), *self.walks])

        def inserted(values: Shape, value: int) -> Shape:
            return (*values[:base_axis], value, *values[base_axis:])

        def renumbered(walk: Walk) -> Walk:
            if walk.axis is None or walk.axis < base_axis:
                return walk
            return walk._replace(axis=walk.axis + 1)

        return self.of(
            inserted(self.base_shape, size),
            [Walk(size, base_axis, 1), *map(renumbered, self.walks)],
            inserted(self.starts, 0),
        )

    def then(self, outer: "Layout") -> Self:
        """Composes two layouts: that of `x[1:]`, then that of `[::2]`, is that of `x[1::2]`."""
        own_walks, starts = self.walks, list(self.starts)
        for walk, start in zip(own_walks, outer.starts, strict=True):
            if walk.axis is not None:
                starts[walk.axis] += start * walk.step

        def through(walk: Walk) -> Walk:
            along = Walk(1) if walk.axis is None else own_walks[walk.axis]
            return Walk(walk.length, along.axis, along.step * walk.step)

        return self.of(self.base_shape, map(through, outer.walks), starts)

    def _with(self, walks: Iterable[Walk]) -> Self:
        return self.of(self.base_shape, walks, self.starts)


def _reach(start: int, axes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """The lowest and highest positions that axes of these lengths and strides get to."""
    low = high = start
    for length, stride in axes:
        distance = (length - 1) * stride
        low, high = low + min(distance, 0), high + max(distance, 0)
    return low, high


def _expand_ellipsis(key: tuple[Any, ...], rank: int) -> list[Any]:
    """Spells out a key, as one integer or slice for each axis. Each None stays where it is."""
    items = [_checked_index(item) for item in key]
    if items.count(Ellipsis) > 1:
        raise IndexError("an index can have only one ellipsis")
    used = len(items) - items.count(None) - items.count(Ellipsis)
    if used > rank:
        raise IndexError(f"{used} indices are too many for {rank} axes")
    at = items.index(Ellipsis) if Ellipsis in items else len(items)
    return [*items[:at], *[slice(None)] * (rank - used), *items[at + 1 :]]


def _checked_index(item: Any) -> Any:
    if item is None or item is Ellipsis:
        return item
    parts = (item.start, item.stop, item.step) if isinstance(item, slice) else (item,)
    try:
        numbers = [part if part is None else operator.index(part) for part in parts]
    except TypeError:
        numbers = []
    if not numbers or isinstance(item, bool | np.bool_):
        raise IndexError(
            "an index must be made of constant integers, slices, None and ...; for arrays, masks "
            "and traced indices, index the array itself"
        )
    return slice(*numbers) if isinstance(item, slice) else numbers[0]


def _merge_runs(shape: Shape, strides: Sequence[int]) -> list[tuple[int, int]]:
    """Joins neighbouring axes that continue one another, and gives each run's length and stride.

    Shape (2, 3, 4) with strides (24, 4, 1) has the runs (2, 24) and (12, 1).
    """
    runs: list[tuple[int, int]] = []
    for length, stride in zip(shape, strides, strict=True):
        if runs and runs[-1][1] == length * stride:
            runs[-1] = (runs[-1][0] * length, stride)
        elif length != 1:
            runs.append((length, stride))
    return runs
