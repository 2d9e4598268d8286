"""Decides which values are stages: computed by themselves, and kept in registers or memory.

Any other value is inlined. Its elements are computed inside each stage that needs them.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from jax_ops.compiler import arithmetic
from jax_ops.compiler.values import (
    Apply,
    Call,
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
    Update,
    Value,
    View,
    moving_axes,
)
from jax_ops.core.layout import Shape

# An expression of this many instructions and loads is computed again rather than stored.
_CHEAP = 2

# No chain of inlined values is longer, which bounds the recursion that writes it.
_LONGEST_CHAIN = 64

_CALL_COST = 24  # A kernel takes about as long as this many instructions.

MANY_ROWS = 16
SHORT_ROW = 1 << 13

_SHORT_AXIS = 4
_MOST_UNROLLED = 9
_MOST_CHOICES = 3

_IN_MEMORY = (Input, Empty, Update, Call, Parameter, Control, Outcome)


@dataclass(eq=False)
class Stage:
    """For `y = exp(x - m[:, None])`, where x and m are stages, `reads` is {x: 2, m: 1}."""

    value: Value
    # The stages that it needs. For each, how many leading axes they share: along those, it needs
    # only the elements at its own position. Axes of length 1 do not count.
    reads: dict[Value, int] = field(default_factory=dict)
    captures: set[Value] = field(default_factory=set)  # Those that its scopes read.
    cost: int = 0  # The instructions of one iteration.
    is_flat: bool = True  # Whether its axes can be looped over as one.

    @property
    def is_total(self) -> bool:
        """Whether it reduces all of a large array, whose tiles then have a partial result each."""
        value = self.value
        is_long = isinstance(value, Reduce) and not value.is_unrolled
        return is_long and value.size == 1 and len(value.operands) == 1

    @property
    def joins_long_pieces(self) -> bool:
        """Whether it joins pieces of one shape, with too few rows before them to share out.

        A tile is then the same part of every piece.
        """
        value = self.value
        if not isinstance(value, Place) or len({x.shape for x in value.operands}) > 1:
            return False
        rows = math.prod(value.shape[: value.cut_axes[0]])
        return rows < MANY_ROWS and value.size // rows > SHORT_ROW

    @property
    def tiles_operands(self) -> bool:
        """Whether tiles are cut from its operands, so that a reader must wait for them all."""
        return self.is_total or self.joins_long_pieces

    @property
    def space(self) -> Shape:
        """The axes that tiles are cut from."""
        return self.value.operands[0].shape if self.tiles_operands else self.value.shape

    @property
    def iterations(self) -> int:
        return self.value.operands[0].size if is_long_reduction(self.value) else self.value.size

    @property
    def depth(self) -> int:
        """How many of its leading axes tiles may cut."""
        value, end = self.value, len(self.space)
        if isinstance(value, (*_IN_MEMORY, Reshape)) or in_registers(value):
            return 0
        if isinstance(value, Apply):
            end = value.rank
        elif isinstance(value, Place) and not self.joins_long_pieces:
            end = value.cut_axes[0]
        return len(moving_axes(self.space[:end]))


def is_long_reduction(value: Value) -> bool:
    return isinstance(value, Reduce) and not value.is_unrolled


def in_registers(value: Value) -> bool:
    needs_memory = isinstance(value, Input | Empty | Update | Call | Control)
    return value.is_small and not needs_memory and not is_long_reduction(value)


def vector_axis(lengths: Shape) -> int | None:
    """The axis for a vector to lie along: the last, unless that is short and can be unrolled."""
    unrolled = 1
    for axis in reversed(moving_axes(lengths)):
        unrolled *= lengths[axis]
        has_better = max(lengths[:axis], default=0) >= max(lengths[axis] + 1, _SHORT_AXIS)
        if lengths[axis] > _SHORT_AXIS or unrolled > _MOST_UNROLLED or not has_better:
            return axis
    return None


def find_stages(program: Program) -> dict[Value, Stage]:
    """In the order of their numbers."""
    chosen = _choose(program)
    stages = {value: Stage(value) for value in reversed(chosen)}
    by_scope = defaultdict(list)
    for stage in stages.values():
        by_scope[stage.value.scope].append(stage)
        _find_reads(stage, stages)
        if isinstance(stage.value, Control):
            for scope in stage.value.scopes:
                needed = [*scope.results, *(x for inner in by_scope[scope] for x in inner.reads)]
                outer = [x for x in needed if x.scope is not scope]
                stage.captures.update(outer)
                stage.reads.update(dict.fromkeys(outer, 0))
    return stages


def _is_always_stage(value: Value) -> bool:
    if value.is_small or isinstance(value, (*_IN_MEMORY, Apply)) or is_long_reduction(value):
        return True
    if not isinstance(value, Place):
        return False
    # To choose among its pieces lane by lane would take a gather.
    along = vector_axis(value.shape)
    has_gaps = any(step != 1 for steps in value.steps for step in steps)
    has_many = len(value.operands) > _MOST_CHOICES and not _is_resolved(value)
    return along in value.cut_axes or has_gaps or has_many


def _is_resolved(place: Place) -> bool:
    """Whether it is cut only along axes that are unrolled, so that no element has to choose."""
    return place.cut_axes[0] > (vector_axis(place.shape) or 0)


def _own_cost(value: Value) -> int:
    if isinstance(value, Map):
        return arithmetic.cost_of(value.op)
    if isinstance(value, Reduce):
        each = 8 if value.op == "sum" else 1
        return each * value.term_count if value.is_unrolled else each
    if isinstance(value, View):
        return 8 * len(value.axes) if value.axes and not _has_scalar_offsets(value) else 0
    return _CALL_COST if isinstance(value, Apply) else len(value.operands) - 1


def _has_scalar_offsets(view: View) -> bool:
    return all(isinstance(x, View) and x.operands[0].size == 1 for x in view.operands[1:])


def _choose(program: Program) -> list[Value]:
    """The stages, from the last. By the time that it reaches a value, it knows all its uses."""
    costs: dict[Value, int] = {}
    for value in program.values:
        if _is_always_stage(value):
            costs[value] = 0 if value.is_small else 1
        elif isinstance(value, View) and not value.axes and value.size > value.operands[0].size:
            costs[value] = 0
        else:
            costs[value] = min(_own_cost(value) + sum(costs[x] for x in value.operands), _CHEAP + 1)

    forced = {*program.inputs, *program.root.results}
    repeated: set[Value] = set()  # Those of which some element would be computed more than once.
    # A use is a stage, and the way from its position to the value's.
    uses: dict[Value, set[tuple[Value, Any]]] = defaultdict(set)
    chains: dict[Value, int] = defaultdict(int)
    chosen = []
    for value in reversed(program.values):
        if value not in uses and value not in forced:
            continue
        is_shared = len(uses[value]) > 1 or any(x.scope is not value.scope for x, _ in uses[value])
        only_moves = isinstance(value, Iota | Reshape) or (
            isinstance(value, View) and not _own_cost(value)
        )
        is_worth_storing = value in repeated or (is_shared and costs[value] > _CHEAP)
        is_stage = (
            value in forced
            or _is_always_stage(value)
            or (is_worth_storing and not only_moves)
            or chains[value] > _LONGEST_CHAIN
        )
        if is_stage:
            chosen.append(value)
        forced.update(_needed_in_memory(value))
        for position, operand in enumerate(value.operands):
            turn = _turn(value, position, is_stage)
            own_uses = [(value, None)] if is_stage else uses[value]
            uses[operand].update((x, (way, turn) if turn else way) for x, way in own_uses)
            chains[operand] = max(chains[operand], 0 if is_stage else chains[value] + 1)
            if _repeats(value, position, is_stage) or (
                not is_stage and only_moves and (value in repeated or is_worth_storing)
            ):
                repeated.add(operand)
    return chosen


def _turn(value: Value, position: int, is_stage: bool) -> Any:
    """What tells the operand's index from the value's own; None if they are the same."""
    if isinstance(value, Map | Apply) or (isinstance(value, View) and position > 0):
        return None
    if isinstance(value, View) and not value.axes:
        return value.layout
    if isinstance(value, Place) and (is_stage or _is_resolved(value)):
        return "piece", value.operands[position].shape
    return value


def _repeats(value: Value, position: int, is_stage: bool) -> bool:
    if isinstance(value, View) and position == 0:
        return value.size > value.operands[0].size
    return isinstance(value, Place) and not is_stage and not _is_resolved(value)


def _needed_in_memory(value: Value) -> Iterator[Value]:
    if isinstance(value, Call | Control) or (isinstance(value, Reshape) and not value.is_small):
        yield from value.operands
    if isinstance(value, Control):
        yield from (result for scope in value.scopes for result in scope.results)
    if isinstance(value, Loop):
        yield from value.parameters
    if isinstance(value, Update):
        base, *others = value.operands
        yield base
        yield from (x for x in others if not value.is_small and _may_inline(x, base))


def _may_inline(value: Value, base: Value) -> bool:
    """Whether its elements may be computed straight from `base`, which an update overwrites."""
    pending, seen = [value], set()
    while pending:
        x = pending.pop()
        if x is base:
            return True
        if x not in seen and x.number > base.number and not _is_always_stage(x):
            seen.add(x)
            pending += x.operands
    return False


# For each axis of a value: the axis of the stage that it follows exactly, counting from 0 among
# those that move; or None.
_Following = tuple[int | None, ...]


def _find_reads(stage: Stage, stages: Collection[Value]) -> None:
    root = stage.value
    if in_registers(root) and all(x in stages for x in root.operands):
        stage.reads, stage.cost = dict.fromkeys(root.operands, 0), _own_cost(root)
        return
    moving = moving_axes(stage.space)
    own = tuple(moving.index(k) if k in moving else None for k in range(len(stage.space)))
    pending = (
        [(x, own) for x in root.operands] if stage.tiles_operands else list(_follow(root, own))
    )
    stage.cost = _own_cost(root)
    stage.is_flat = stage.is_total or isinstance(root, Map | Apply)
    seen = set()
    while pending:
        value, following = item = pending.pop()
        if item in seen:
            continue
        seen.add(item)
        if value in stages:
            axes = moving_axes(value.shape)
            shared = next((k for k, axis in enumerate(axes) if following[axis] != k), len(axes))
            stage.reads[value] = min(shared, stage.reads.get(value, shared))
            stage.cost += 0 if value.is_small else 1
            continue
        stage.cost += _own_cost(value)
        is_uniform = isinstance(value, View) and not value.axes and value.operands[0].size == 1
        stage.is_flat &= is_uniform or isinstance(value, Map)
        pending += _follow(value, following)


def _follow(value: Value, following: _Following) -> Iterator[tuple[Value, _Following]]:
    """Each operand, and how its axes follow those of the stage."""
    for position, operand in enumerate(value.operands):
        found: list[int | None] = [None] * len(operand.shape)
        for own, theirs in _same_axes(value, position):
            found[theirs] = following[own]
        yield operand, tuple(found)


def _same_axes(value: Value, position: int) -> Iterator[tuple[int, int]]:
    """The pairs of an axis of the value and one of its operand that always have the same index."""
    operand = value.operands[position]
    if isinstance(value, Map) or (isinstance(value, View) and position > 0):
        yield from ((axis, axis) for axis in range(len(value.shape)))
    elif isinstance(value, Apply):
        yield from ((axis, axis) for axis in range(value.rank))
    elif isinstance(value, Place):
        yield from ((axis, axis) for axis, n in enumerate(value.shape) if operand.shape[axis] == n)
    elif isinstance(value, Reduce):
        yield from enumerate(value.kept_axes)
    elif isinstance(value, Reshape):
        yield from common_axes(value.shape, operand.shape)
    elif isinstance(value, View):
        for own, (length, axis, step) in enumerate(value.layout.walks):
            is_whole = axis is not None and step == 1 and length == operand.shape[axis]
            if axis is not None and is_whole and axis not in value.axes:
                yield own, axis


def common_axes(new: Shape, old: Shape) -> Iterator[tuple[int, int]]:
    """The leading axes that a reshape keeps, in each of the shapes."""
    for own, theirs in zip(moving_axes(new), moving_axes(old), strict=False):
        if new[own] != old[theirs]:
            return
        yield own, theirs
