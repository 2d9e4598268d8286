"""Writes the loops of one stage, over all of its value or over one tile."""

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from jax_ops.compiler import arithmetic, services
from jax_ops.compiler.assembly import Register, integer
from jax_ops.compiler.buffers import Buffer, to_memory
from jax_ops.compiler.elements import Elements, positions
from jax_ops.compiler.indices import ZERO, Index, Indices, Span, lanes_for, sweep, whole
from jax_ops.compiler.nests import KERNEL_PADDING
from jax_ops.compiler.stages import Stage, vector_axis
from jax_ops.compiler.storage import Arena
from jax_ops.compiler.values import SMALL, Apply, Place, Update, Value, dense_strides, moving_axes

Source = Callable[[Indices], Register]


def flattened(spans: Sequence[Span]) -> list[Span]:
    """The same elements of a dense array, with the last index running on past its axis."""
    count = math.prod(span.length for span in spans)
    return [*(Span(span.start, 1) for span in spans[:-1]), Span(spans[-1].start, count)]


class Sweeps:
    def __init__(self, elements: Elements, lanes: int, arena: Arena, memory: Register) -> None:
        """`lanes` is the most that a vector should have, and `memory` is where the arena lies."""
        self.elements, self.f, self.lanes = elements, elements.f, lanes
        self._arena, self._memory = arena, memory

    def allocate(self, value: Value, spans: Sequence[Span]) -> tuple[Buffer, int]:
        """Memory for these spans of the value, and its offset in the arena."""
        lengths = tuple(span.length for span in spans)
        offset = self._arena.take((math.prod(lengths) + 2 * KERNEL_PADDING) * value.dtype.itemsize)
        pointer = self.f.advance(self._memory, "i8", integer(offset))
        buffer = Buffer(pointer, value.dtype, dense_strides(lengths), is_padded=True)
        origin = ZERO.plus(buffer.offset([span.start for span in spans]), -1)
        return buffer._replace(origin=origin), offset

    def compute(self, stage: Stage, spans: Sequence[Span], to: Buffer) -> None:
        """For a stage that is no long reduction."""
        value = stage.value
        if isinstance(value, Apply):
            self._apply(value, spans, to, stage.is_flat)
        elif isinstance(value, Place):
            self._place(value, spans, to, () if stage.joins_long_pieces else value.cut_axes)
        else:
            spans = flattened(spans) if stage.is_flat else spans
            self.fill(spans, [(to, lambda at: self.elements.computed(value, at))])

    def reader(self, value: Value) -> Source:
        return lambda position: self.elements.at(value, position)

    def fill(self, spans: Sequence[Span], targets: Sequence[tuple[Buffer, Source]]) -> None:
        """All the buffers must be parts of one. Short last axes are unrolled."""
        lengths = tuple(span.length for span in spans)
        along = vector_axis(lengths)
        if along is None or math.prod(lengths) <= SMALL:
            looped, lanes = 0, 1
        else:
            looped, lanes = along + 1, lanes_for(lengths[along], self.lanes)
        with sweep(self.f, spans[:looped], along, lanes) as (outer, _):
            stores = []
            for (buffer, source), inner in itertools.product(targets, positions(lengths[looped:])):
                last = (span.start.plus(i) for span, i in zip(spans[looped:], inner, strict=True))
                position = (*outer, *last)
                stores.append((buffer.offset(position), source(position)))
            targets[0][0].store(self.f, sorted(stores, key=lambda store: store[0].constant))

    def _place(self, value: Place, spans: Sequence[Span], to: Buffer, cut: Sequence[int]) -> None:
        """Pieces of one shape share a loop, and so whatever they have in common.

        Along the axes in `cut`, each piece is written whole.
        """
        by_shape = defaultdict(list)
        for piece, starts, steps in zip(value.operands, value.starts, value.steps, strict=True):
            strides = tuple(a * b for a, b in zip(to.strides, steps, strict=True))
            part = to._replace(strides=strides, origin=to.offset(list(map(Index, starts))))
            by_shape[piece.shape, steps].append((part, self.reader(piece)))
        for (shape, _), targets in by_shape.items():
            own = [Span(ZERO, shape[k]) if k in cut else span for k, span in enumerate(spans)]
            self.fill(own, targets)

    def _apply(self, value: Apply, spans: Sequence[Span], to: Buffer, is_flat: bool) -> None:
        """A kernel works on memory. Where it would run past an array's end, it gets a copy."""
        f, stored = self.f, self.elements.stored
        count = math.prod(span.length for span in spans[: value.rank])
        is_whole = count % KERNEL_PADDING == 0

        def spans_of(x: Value) -> list[Span]:
            return [*spans[: value.rank], *whole(x.shape[value.rank :])]

        def start_of(x: Value, buffer: Buffer) -> Register:
            return buffer.address(f, buffer.offset([span.start for span in spans_of(x)]))

        with contextlib.ExitStack() as temporaries:
            pointers: dict[Value, Register] = {}
            for x in dict.fromkeys(value.operands):
                buffer = stored.buffer(x) if stored.is_stage(x) else None
                if buffer is None or not (buffer.is_padded or is_whole):
                    buffer = temporaries.enter_context(self._temporary(x, spans_of(x)))
                    own = flattened(spans_of(x)) if is_flat else spans_of(x)
                    self.fill(own, [(buffer, self.reader(x))])
                pointers[x] = start_of(x, buffer)
            result = to
            if not (to.is_padded or is_whole):
                result = temporaries.enter_context(self._temporary(value, spans))
            operands = [pointers[x] for x in value.operands]
            services.run_kernel(f, value, operands, start_of(value, result), count)
            if result is not to:
                size = math.prod(span.length for span in spans) * value.dtype.itemsize
                f.copy(start_of(value, to), start_of(value, result), size)

    @contextlib.contextmanager
    def _temporary(self, value: Value, spans: Sequence[Span]) -> Iterator[Buffer]:
        buffer, offset = self.allocate(value, spans)
        yield buffer
        self._arena.give_back(offset)

    def apply_to_scalars(self, value: Apply) -> list[Register]:
        """Spare lanes repeat the first element, so that none takes a kernel's slow path alone."""
        f, count = self.f, math.prod(value.shape[: value.rank])
        size = 2 * 8 * KERNEL_PADDING
        pointers = []
        for position, x in enumerate(value.operands):
            scalars = [to_memory(f, self.elements.at(x, at)) for at in positions(x.shape)]
            parts = len(scalars) // count
            scalars += scalars[:parts] * (-count % self.lanes)
            pointers.append(f.shared_slot(f"operand {position}", size))
            f.store(pointers[-1], f.vector(scalars))
        result = Buffer.of(value, f.shared_slot("result", size))
        services.run_kernel(f, value, pointers, result.pointer, count)
        return [result.load(f, Index(i), is_fresh=True) for i in range(value.size)]

    def update(self, value: Update, to: Buffer) -> None:
        """`to` already holds the first operand."""
        f, (_, updates, is_kept, *offsets) = self.f, value.operands
        lengths = [1 if k in value.window_axes else n for k, n in enumerate(updates.shape)]
        with sweep(f, whole(lengths)) as (first, _), contextlib.ExitStack() as branch:
            if (keeps := self.elements.at(is_kept, first)) != integer(1, "i1"):
                branch.enter_context(f.when(keeps))
            corner = to.offset(self.elements.moved(value.layout, value.axes, offsets, first))
            strides = value.layout.strides()[0]
            window = to._replace(
                strides=tuple(s if k in value.window_axes else 0 for k, s in enumerate(strides)),
                origin=corner,
            )
            spans = [Span(i, n // m) for i, n, m in zip(first, updates.shape, lengths, strict=True)]
            if value.op is None:
                self.fill(spans, [(window, self.reader(updates))])
            else:
                self._combine(value.op, updates, spans, window)

    def _combine(self, op: str, updates: Value, spans: Sequence[Span], to: Buffer) -> None:
        """Its vectors must not overlap, or an update would count twice."""
        along = max(moving_axes(tuple(span.length for span in spans)), default=None)
        lanes = 1 if along is None else math.gcd(spans[along].length, self.lanes)
        with sweep(self.f, spans, along, lanes) as (position, _):
            offset = to.offset(position)
            operands = to.load(self.f, offset, is_fresh=True), self.elements.at(updates, position)
            to.store(self.f, [(offset, arithmetic.compute(self.f, op, to.dtype, operands))])
