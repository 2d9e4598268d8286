"""Orders the stages of a scope, and groups those on large arrays into nests.

A nest cuts its stages' leading axes into tiles, and runs every stage on one tile before the next.
Threads take tiles, and an array that only the nest reads is stored for one tile at a time.

A softmax of shape (8, 100, 50) has four stages: the maximum, `exp`, the sum and the quotient. They
share two axes, so a tile is 20 rows of one matrix, and only the quotient is ever stored whole.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from jax_ops.compiler.stages import MANY_ROWS, SHORT_ROW, Stage, is_long_reduction, vector_axis
from jax_ops.compiler.values import Call, Loop, Reduce, Reshape, Update, Value, moving_axes
from jax_ops.core.layout import Shape

# The engine's kernels read and write up to the next multiple of this many elements.
KERNEL_PADDING = 64

_FEWEST_ITERATIONS = 4096  # Less fits the cache anyway, and is not worth a thread.
_TILE_ELEMENTS = 1024
_TILE_ITERATIONS = 1 << 16
_FEWEST_ROWS_FOR_LANES = 32
_REACH = 2

# A stage joins a nest only if the rows that they then share are short, or are many and fit L2.
_LONGEST_ROW = 1 << 16

# The instructions that make it worth waking a thread, each counted once for each byte it gives.
_WORK_FOR_A_THREAD = 1 << 21
_STORE_COST = 3


@dataclass(eq=False)
class Nest:
    stages: list[Stage]
    depth: int  # How many leading axes they all share.
    largest: int  # The most elements in the space of a stage.

    @property
    def reads(self) -> list[Value]:
        return [value for stage in self.stages for value in stage.reads]


@dataclass(frozen=True)
class Tiling:
    """A tile is `rows` positions along the last of `lengths`, and one along each of the others.

    Where `rows` does not divide the length, the last tile overlaps the one before it.
    """

    lengths: Shape
    rows: int
    most_threads: int

    @property
    def counts(self) -> Shape:
        return (*self.lengths[:-1], -(-self.lengths[-1] // self.rows))


Unit = Stage | Nest


def order(stages: Sequence[Stage]) -> list[Unit]:
    """`stages` are all those of one scope."""
    by_value = {stage.value: stage for stage in stages}
    readers: dict[Value, list[Stage]] = defaultdict(list)
    waiting = {stage: sum(x in by_value for x in stage.reads) for stage in stages}
    for stage in stages:
        for value in stage.reads:
            readers[value].append(stage)
    ready = [(_urgency(stage), stage.value.number, stage) for stage in stages if not waiting[stage]]
    heapq.heapify(ready)
    done: set[Stage] = set()

    def finish(stage: Stage) -> None:
        done.add(stage)
        for reader in readers[stage.value]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, (_urgency(reader), reader.value.number, reader))

    def take_in(nest: Nest, members: dict[Value, Stage], stage: Stage, reach: int) -> bool:
        """Joins the stage to the nest, after whatever it waits for within `reach` stages."""
        for value in stage.reads if waiting[stage] else ():
            earlier = by_value.get(value)
            if earlier and earlier not in done:
                is_deep = earlier.depth >= min(nest.depth, stage.depth)
                may_join = reach > 0 and is_deep and _starts_nest(earlier)
                if not (may_join and take_in(nest, members, earlier, reach - 1)):
                    return False
        if not _join(nest, stage, members):
            return False
        members[stage.value] = stage
        finish(stage)
        return True

    units: list[Unit] = []
    while ready:
        stage = heapq.heappop(ready)[-1]
        if stage in done:
            continue
        finish(stage)
        if not _starts_nest(stage):
            units.append(stage)
            continue
        nest, members = Nest([stage], stage.depth, math.prod(stage.space)), {stage.value: stage}
        for member in nest.stages:  # It grows meanwhile.
            shared = [x for x in member.reads if x.size >= _FEWEST_ITERATIONS and x not in members]
            for other in (x for value in (member.value, *shared) for x in readers[value]):
                if other not in done and other.depth > 0:
                    take_in(nest, members, other, _REACH)
        units.append(nest)
    return units


def _starts_nest(stage: Stage) -> bool:
    return stage.iterations >= _FEWEST_ITERATIONS and stage.depth > 0


def _urgency(stage: Stage) -> int:
    """Short work goes first, so that nests grow long. What may overwrite an array waits for all
    the others that read it."""
    value = stage.value
    if isinstance(value, Loop) or (isinstance(value, Update | Reshape) and not value.is_small):
        return 2
    return 1 if isinstance(value, Call) or _starts_nest(stage) else 0


def _lengths(stage: Stage) -> Shape:
    return tuple(length for length in stage.space if length != 1)


def _join(nest: Nest, stage: Stage, members: dict[Value, Stage]) -> bool:
    depth = min(nest.depth, stage.depth)
    for value, shared in stage.reads.items():
        if value in members:
            depth = 0 if members[value].tiles_operands else min(depth, shared)
    lengths = _lengths(nest.stages[0])
    while _lengths(stage)[:depth] != lengths[:depth]:
        depth -= 1
    largest, rows = max(nest.largest, math.prod(stage.space)), math.prod(lengths[:depth])
    if depth == 0 or largest // rows > (_LONGEST_ROW if rows >= MANY_ROWS else SHORT_ROW):
        return False
    nest.stages.append(stage)
    nest.depth, nest.largest = depth, largest
    return True


def tiling_of(nest: Nest) -> Tiling:
    lengths = _lengths(nest.stages[0])[: nest.depth]
    while len(lengths) > 1 and nest.largest // math.prod(lengths[:-1]) <= _TILE_ELEMENTS:
        lengths = lengths[:-1]
    length, row = lengths[-1], nest.largest // math.prod(lengths)
    heaviest = max(nest.stages, key=lambda stage: stage.iterations * stage.cost)
    iterations = max(heaviest.iterations // math.prod(lengths), 1)
    rows = max(min(_TILE_ELEMENTS // row, _TILE_ITERATIONS // iterations), 1)
    if _vector_axis_of(heaviest) == moving_axes(heaviest.space)[len(lengths) - 1]:
        rows = max(rows, min(_FEWEST_ROWS_FOR_LANES, _LONGEST_ROW // row))

    # Even tiles overlap least. Whole multiples of the padding let kernels work without a copy.
    rows = -(-length // -(-length // rows))
    multiple = KERNEL_PADDING // math.gcd(row, KERNEL_PADDING)
    if multiple <= rows and (padded := -(-rows // multiple) * multiple) <= length:
        rows = padded
    work = sum(
        x.iterations * (x.cost + _STORE_COST) * max(x.value.dtype.itemsize, 4) for x in nest.stages
    )
    return Tiling(lengths, rows, max(work // _WORK_FOR_A_THREAD, 1))


def _vector_axis_of(stage: Stage) -> int | None:
    """Among the axes of its space."""
    value = stage.value
    if isinstance(value, Reduce) and is_long_reduction(value) and not stage.is_total:
        along = vector_axis_of_reduction(value)
        return value.kept_axes.index(along) if along in value.kept_axes else None
    return None if stage.is_flat else vector_axis(stage.space)


def vector_axis_of_reduction(value: Reduce) -> int | None:
    """Among the axes of its operand. A chain has an order, so its terms cannot share a vector."""
    shape = value.operands[0].shape
    if value.op == "chain":
        shape = tuple(1 if axis in value.axes else n for axis, n in enumerate(shape))
    return vector_axis(shape)
