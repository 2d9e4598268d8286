"""Writes the loops of a reduction that has too many terms to unroll.

A vector holds either terms of one result, whose lanes are merged at the end, or one term each of
several results.
"""

import math
from collections.abc import Callable, Sequence

from jax_ops.compiler import services
from jax_ops.compiler.accumulators import Accumulator, State, accumulator_of, merge_lanes
from jax_ops.compiler.assembly import Function, Register
from jax_ops.compiler.buffers import Buffer, from_memory, to_memory
from jax_ops.compiler.elements import term_position
from jax_ops.compiler.indices import Index, Indices, Span, lanes_for, sweep, whole
from jax_ops.compiler.nests import vector_axis_of_reduction
from jax_ops.compiler.stages import Stage, vector_axis
from jax_ops.compiler.sweeps import Sweeps, flattened
from jax_ops.compiler.values import Reduce
from jax_ops.core import dtypes

STATE_BYTES = 32

# Gives the mask of the positions that no earlier tile has counted.
IsNew = Callable[[Indices], Register]


def reduce(sweeps: Sweeps, stage: Stage, spans: Sequence[Span], to: Buffer) -> None:
    """`spans` are of the result."""
    f, value = sweeps.f, stage.value
    assert isinstance(value, Reduce)
    along = vector_axis_of_reduction(value)
    terms = whole(value.operands[0].shape[axis] for axis in value.axes)
    across, within, lanes = None, None, 1
    if along in value.axes:
        if stage.is_flat and value.axes[-1] == len(value.operands[0].shape) - 1:
            terms, along = flattened(terms), value.axes[-1]
        within = value.axes.index(along)
        lanes = lanes_for(terms[within].length, _most_lanes(sweeps, value))
    elif along is not None:
        across = value.kept_axes.index(along)
        lanes = lanes_for(spans[across].length, _most_lanes(sweeps, value))
    accumulator = accumulator_of(value, _terms_per_lane(terms, within, lanes))

    with sweep(f, spans, across, lanes) as (kept, _):
        state = _accumulate(
            sweeps,
            value,
            accumulator,
            terms,
            within,
            lanes,
            lambda reduced: term_position(value, kept, reduced),
        )
        if within is not None:
            state = merge_lanes(f, accumulator, state)
        result, in_doubt = accumulator.finish(f, state)
        to.store(f, [(to.offset(kept), result)])
        if in_doubt is None:
            return
        with (
            f.when(f.any_lane(in_doubt), is_rare=True),
            sweep(f, whole([in_doubt.lanes])) as ((lane,), _),
            f.when(f.extract(in_doubt, lane.register(f))),
        ):
            own = tuple(index.in_lane(lane) for index in kept)
            total = services.start_exact_sum(f)
            with sweep(f, terms) as (reduced, _):
                term = sweeps.elements.at(value.operands[0], term_position(value, own, reduced))
                services.add_exactly(f, total, term, value.dtype)
            to.store(f, [(to.offset(own), services.round_exact_sum(f, total, value.dtype))])


def _most_lanes(sweeps: Sweeps, value: Reduce) -> int:
    """A state of one register would wait on itself, so its vectors span several."""
    if value.op == "sum":
        return sweeps.lanes
    return sweeps.lanes * (4 if value.op == "chain" and value.dtype.itemsize < 8 else 2)


def _accumulate(
    sweeps: Sweeps,
    value: Reduce,
    accumulator: Accumulator,
    spans: Sequence[Span],
    along: int | None,
    lanes: int,
    position_of: Callable[[Indices], Indices],
    is_new: IsNew | None = None,
) -> State:
    f = sweeps.f
    variables = [f.holding(f.splat(x, lanes)) for x in accumulator.start()]
    with sweep(f, spans, along, lanes) as (reduced, is_new_lane):
        position = position_of(reduced)
        terms = [sweeps.elements.at(x, position) for x in value.operands]
        for mask in (is_new_lane, is_new(position) if is_new else None):
            if mask is not None:
                terms = [f.select(mask, term, accumulator.neutral) for term in terms]
        state = accumulator.add(f, tuple(map(f.value_of, variables)), *terms)
        for variable, x in zip(variables, state, strict=True):
            f.assign(variable, x)
    return tuple(map(f.value_of, variables))


class Total:
    """The reduction of a whole array, of which each tile stores a state. They merge in pairs."""

    def __init__(
        self, stage: Stage, tile_size: int, states: Callable[[Function], Register]
    ) -> None:
        """`states` gives the memory for twice as many states as there are tiles."""
        assert isinstance(stage.value, Reduce)
        self._stage, self.value, self._states = stage, stage.value, states
        self._accumulator = accumulator_of(self.value, tile_size)

    def add_tile(
        self, sweeps: Sweeps, spans: Sequence[Span], tile: Index, is_new: IsNew | None
    ) -> None:
        spans = flattened(spans) if self._stage.is_flat else spans
        along = vector_axis(tuple(span.length for span in spans))
        most = _most_lanes(sweeps, self.value)
        lanes = 1 if along is None else lanes_for(spans[along].length, most)
        state = _accumulate(
            sweeps, self.value, self._accumulator, spans, along, lanes, lambda at: at, is_new
        )
        self._store(sweeps.f, tile, merge_lanes(sweeps.f, self._accumulator, state))

    def add_tile_exactly(
        self, sweeps: Sweeps, spans: Sequence[Span], total: Register, is_new: IsNew | None
    ) -> None:
        f = sweeps.f
        with sweep(f, spans) as (position, _):
            term = sweeps.elements.at(self.value.operands[0], position)
            if is_new:
                term = f.select(is_new(position), term, self._accumulator.neutral)
            services.add_exactly(f, total, term, self.value.dtype)

    def finish(self, f: Function, tiles: int) -> tuple[Register, Register | None]:
        """The states are a queue: each step takes two from its front, and adds one to its end."""
        if tiles > 1:
            with sweep(f, whole([tiles - 1])) as ((step,), _):
                one, other = (self._load(f, Index(k).plus(step, 2)) for k in (0, 1))
                self._store(f, step.plus(tiles), self._accumulator.merge(f, one, other))
        return self._accumulator.finish(f, self._load(f, Index(2 * tiles - 2)))

    def _field(self, f: Function, state: Index, position: int) -> Register:
        offset = Index(8 * position).plus(state, STATE_BYTES)
        return f.advance(self._states(f), "i8", offset.register(f))

    def _store(self, f: Function, at: Index, state: State) -> None:
        for position, x in enumerate(state):
            f.store(self._field(f, at, position), to_memory(f, x))

    def _load(self, f: Function, at: Index) -> State:
        def load(position: int, element: str) -> Register:
            pointer = self._field(f, at, position)
            if element != "i1":
                return f.load(pointer, element, 1, is_fresh=True)
            return from_memory(f, f.load(pointer, "i8", 1, is_fresh=True), dtypes.BOOL)

        return tuple(load(i, x.element) for i, x in enumerate(self._accumulator.start()))


def _terms_per_lane(spans: Sequence[Span], along: int | None, lanes: int) -> int:
    return math.prod(-(-n // lanes) if k == along else n for k, (_, n) in enumerate(spans))
