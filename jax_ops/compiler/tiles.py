"""Writes a nest: a function over a range of tiles, and the call that shares them among threads."""

import math
from collections.abc import Collection, Sequence

from jax_ops.compiler import reductions, services
from jax_ops.compiler.assembly import Function, Register, integer
from jax_ops.compiler.buffers import Buffer
from jax_ops.compiler.elements import Elements, Stored
from jax_ops.compiler.indices import ZERO, Index, Indices, Span, weighted_sum, whole
from jax_ops.compiler.nests import Nest, tiling_of
from jax_ops.compiler.reductions import Total
from jax_ops.compiler.stages import Stage, is_long_reduction
from jax_ops.compiler.storage import Arena
from jax_ops.compiler.sweeps import Sweeps
from jax_ops.compiler.values import Value, dense_strides, moving_axes


class _Frame:
    """The stages as a nest sees them. The pointers that it takes from its caller are its frame."""

    def __init__(self, f: Function, outside: Stored) -> None:
        self._f, self._outside = f, outside
        self.pointers: dict[Register, Register] = {}
        self.locals: dict[Value, Buffer] = {}

    def capture(self, pointer: Register) -> Register:
        f = self._f
        if pointer not in self.pointers:
            with f.at_level(0):
                address = f.advance(f.parameters[0], "ptr", integer(len(self.pointers)))
                self.pointers[pointer] = f.load(address, "ptr", 1, is_fresh=True)
        return self.pointers[pointer]

    def is_stage(self, value: Value) -> bool:
        return self._outside.is_stage(value)

    def scalars(self, value: Value) -> None:
        return None

    def buffer(self, value: Value) -> Buffer:
        if value in self.locals:
            return self.locals[value]
        buffer = self._outside.buffer(value)
        # What follows a tile is another's.
        return buffer._replace(pointer=self.capture(buffer.pointer), is_padded=False)


class NestWriter:
    def __init__(self, nest: Nest, caller: Sweeps, context: Register) -> None:
        self._nest, self._caller, self._context = nest, caller, context
        self._tiling = tiling_of(nest)
        self._tiles = math.prod(self._tiling.counts)
        self._f = Function(caller.f.module, ["ptr", "i64", "i64", "ptr"])
        self._frame, self._arena = _Frame(self._f, caller.elements.stored), Arena()
        elements = Elements(self._f, self._frame)
        self._sweeps = Sweeps(elements, caller.lanes, self._arena, self._f.parameters[3])

    @property
    def state_bytes(self) -> int:
        """The memory that each total needs."""
        return 2 * self._tiles * reductions.STATE_BYTES

    def write(self, local: Collection[Value], states: dict[Stage, Register]) -> None:
        """The caller has memory for every stage but the `local` ones, and for the totals' states.

        A total in doubt runs the nest again on one thread, with an exact sum to add its terms to.
        """
        outer = self._caller.f
        totals = {stage: self._total(stage, pointer) for stage, pointer in states.items()}
        exact_sums = {stage: outer.variable("ptr") for stage in totals if _may_doubt(stage)}
        self._write_tiles(local, totals, {stage: x.pointer for stage, x in exact_sums.items()})
        nest = outer.module.function(self._f.body())
        frame = services.pointer_list(outer, list(self._frame.pointers))

        def run(most_threads: int, in_doubt: Stage | None = None) -> Register:
            total = services.start_exact_sum(outer) if in_doubt else Register("null", "ptr")
            for stage, variable in exact_sums.items():
                outer.assign(variable, total if stage is in_doubt else Register("null", "ptr"))
            counts = self._tiles, most_threads, self._arena.size
            services.run_nest(outer, self._context, nest, frame, *counts)
            return total

        run(self._tiling.most_threads)
        for stage, total in totals.items():
            to = self._caller.elements.stored.buffer(stage.value)
            result, in_doubt = total.finish(outer, self._tiles)
            to.store(outer, [(ZERO, result)])
            if in_doubt is not None:
                with outer.when(in_doubt, is_rare=True):
                    exact = services.round_exact_sum(outer, run(1, stage), stage.value.dtype)
                    to.store(outer, [(ZERO, exact)])

    def _total(self, stage: Stage, states: Register) -> Total:
        size = math.prod(stage.space) // math.prod(self._tiling.lengths) * self._tiling.rows
        return Total(stage, size, lambda f: self._frame.capture(states) if f is self._f else states)

    def _write_tiles(
        self,
        local: Collection[Value],
        totals: dict[Stage, Total],
        exact_sums: dict[Stage, Register],
    ) -> None:
        f, frame, sweeps, stages = self._f, self._frame, self._sweeps, self._nest.stages
        last_reader = {value: stage for stage in stages for value in stage.reads}
        offsets = {}
        begin, end = map(self._boundary, f.parameters[1:3])
        with f.when(f.binary("icmp slt", begin, end)), f.counting(begin, end) as tile:
            starts, first_new = self._locate(tile)
            for stage in stages:
                value, spans = stage.value, self._spans(stage, starts)
                f.begin_stage()
                if value in local:
                    frame.locals[value], offsets[value] = sweeps.allocate(value, spans)
                if stage in totals:
                    is_new = self._is_new(stage, first_new)
                    totals[stage].add_tile(sweeps, spans, Index.of(tile), is_new)
                    if stage in exact_sums:
                        total = f.load(frame.capture(exact_sums[stage]), "ptr", 1, is_fresh=True)
                        with f.when(
                            f.binary("icmp ne", total, Register("null", "ptr")), is_rare=True
                        ):
                            totals[stage].add_tile_exactly(sweeps, spans, total, is_new)
                elif is_long_reduction(value):
                    reductions.reduce(sweeps, stage, spans, frame.buffer(value))
                else:
                    sweeps.compute(stage, spans, frame.buffer(value))
                for read in stage.reads:
                    if read in local and last_reader[read] is stage:
                        self._arena.give_back(offsets[read])

    def _boundary(self, tile: Register) -> Register:
        """Tiles that overlap go to one thread, since a stage may write an element twice."""
        f, count = self._f, self._tiling.counts[-1]
        if self._tiling.lengths[-1] % self._tiling.rows == 0:
            return tile
        is_last = f.binary("icmp eq", f.binary("urem", tile, integer(count)), integer(count - 1))
        return f.binary("add", tile, f.convert("zext", is_last, "i64"))

    def _locate(self, tile: Register) -> tuple[list[Index], Index | None]:
        """Where the tile starts; and, if tiles overlap, where it would have started otherwise."""
        f, tiling = self._f, self._tiling
        digits = []
        for count in reversed(tiling.counts[1:]):
            digits.append(Index.of(f.binary("urem", tile, integer(count))) if count > 1 else ZERO)
            tile = f.binary("udiv", tile, integer(count))
        *starts, last = Index.of(tile), *reversed(digits)
        first_new = ZERO.plus(last, tiling.rows)
        if tiling.lengths[-1] % tiling.rows == 0:
            return [*starts, first_new], None
        limit = integer(tiling.lengths[-1] - tiling.rows)
        return [*starts, Index.of(f.intrinsic("smin", first_new.register(f), limit))], first_new

    def _spans(self, stage: Stage, starts: Sequence[Index]) -> list[Span]:
        spans = whole(stage.space)
        axes = moving_axes(stage.space)[: len(starts)]
        for axis, start in zip(axes, starts, strict=True):
            spans[axis] = Span(start, self._tiling.rows if axis == axes[-1] else 1)
        return spans

    def _is_new(self, stage: Stage, first_new: Index | None) -> reductions.IsNew | None:
        if first_new is None:
            return None
        axis = moving_axes(stage.space)[len(self._tiling.lengths) - 1]
        strides = dense_strides(stage.space)[axis:]

        def is_new(position: Indices) -> Register:
            beyond = weighted_sum(position[axis:], strides).plus(first_new, -strides[0])
            return self._f.binary("icmp sge", beyond.register(self._f, "i32"), integer(0, "i32"))

        return is_new


def _may_doubt(stage: Stage) -> bool:
    return getattr(stage.value, "op", None) == "sum"
