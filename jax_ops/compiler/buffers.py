"""Arrays in memory, and loads and stores of a scalar or a vector at any index."""

from collections.abc import Sequence
from typing import NamedTuple

from jax_ops.compiler.arithmetic import element_of
from jax_ops.compiler.assembly import Function, Register, integer
from jax_ops.compiler.indices import ZERO, Index, weighted_sum
from jax_ops.compiler.values import Value, dense_strides
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape

# Lanes that are at most this far apart are read all at once, with those between.
_NEAR = 4


class Buffer(NamedTuple):
    pointer: Register
    dtype: DType
    strides: Shape
    origin: Index = ZERO
    is_padded: bool = False  # Whether a kernel may touch what follows it.

    @staticmethod
    def of(value: Value, pointer: Register, *, is_padded: bool = False) -> "Buffer":
        return Buffer(pointer, value.dtype, dense_strides(value.shape), ZERO, is_padded)

    @property
    def element(self) -> str:
        return "i8" if self.dtype == dtypes.BOOL else element_of(self.dtype)

    def offset(self, position: Sequence[Index]) -> Index:
        return weighted_sum(position, self.strides, self.origin)

    def address(self, f: Function, offset: Index) -> Register:
        pointer = self.pointer
        for term in offset.terms:
            pointer = f.advance(pointer, self.element, Index(0, (term,)).register(f))
        return f.advance(pointer, self.element, integer(offset.constant))

    def load(self, f: Function, offset: Index, *, is_fresh: bool = False) -> Register:
        def read(pointer: Register, lanes: int = 1) -> Register:
            return f.load(pointer, self.element, lanes, is_fresh=is_fresh)

        lanes, (first, step) = offset.lanes, offset.split()
        if lanes > 1 and (first.lanes > 1 or abs(step) > _NEAR):
            found = f.vector([read(pointer) for pointer in self._lane_addresses(f, offset)])
        elif lanes == 1 or step == 1:
            found = read(self.address(f, first), lanes)
        else:
            reach = (lanes - 1) * step
            lowest = min(reach, 0)
            wide = read(self.address(f, first.plus(lowest)), abs(reach) + 1)
            found = f.shuffle(wide, None, [lane * step - lowest for lane in range(lanes)])
        return from_memory(f, found, self.dtype)

    def store(self, f: Function, stores: Sequence[tuple[Index, Register]]) -> None:
        """Vectors whose lanes take turns, as those of complex parts do, are written as one."""
        lanes, (first, step) = stores[0][0].lanes, stores[0][0].split()
        offsets = [offset for offset, _ in stores]
        vectors = [f.splat(to_memory(f, x), lanes) for _, x in stores]
        if step > 1 and offsets == [offsets[0].plus(turn) for turn in range(step)]:
            f.store(self.address(f, first), _interleaved(f, vectors))
            return
        for offset, x in zip(offsets, vectors, strict=True):
            if lanes == 1 or step == 1:
                f.store(self.address(f, offset.split()[0]), x)
                continue
            for lane, pointer in enumerate(self._lane_addresses(f, offset)):
                f.store(pointer, f.extract(x, integer(lane)))

    def _lane_addresses(self, f: Function, offset: Index) -> list[Register]:
        first, step = offset.split()
        if first.lanes == 1:
            return [self.address(f, first.plus(lane * step)) for lane in range(offset.lanes)]
        shared, varying = (tuple(x for x in offset.terms if (x[0].lanes > 1) == k) for k in (0, 1))
        start, moves = (
            self.address(f, Index(offset.constant, shared)),
            Index(0, varying).register(f),
        )
        return [
            f.advance(start, self.element, f.extract(moves, integer(lane)))
            for lane in range(offset.lanes)
        ]


def to_memory(f: Function, x: Register) -> Register:
    return f.convert("zext", x, "i8") if x.element == "i1" else x


def from_memory(f: Function, x: Register, dtype: DType) -> Register:
    return f.binary("icmp ne", x, integer(0, "i8")) if dtype == dtypes.BOOL else x


def _interleaved(f: Function, vectors: Sequence[Register]) -> Register:
    count, lanes = len(vectors), vectors[0].lanes
    while len(vectors) > 2:
        seconds = [*vectors[1::2], None]
        both = range(2 * vectors[0].lanes)
        vectors = [f.shuffle(x, y, both) for x, y in zip(vectors[::2], seconds, strict=False)]
    order = [turn * lanes + lane for lane in range(lanes) for turn in range(count)]
    return f.shuffle(vectors[0], vectors[1], order)
