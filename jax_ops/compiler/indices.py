"""Positions in arrays, kept as sums for as long as possible, so that their strides can be seen."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jax_ops.compiler.assembly import Function, Register, integer


@functools.cache
def lane_numbers(lanes: int, element: str = "i64") -> Register:
    return Register(f"<{', '.join(f'{element} {lane}' for lane in range(lanes))}>", element, lanes)


class Index(NamedTuple):
    """A constant, plus multiples of 64-bit registers. `lane_numbers` makes one of each lane."""

    constant: int = 0
    terms: tuple[tuple[Register, int], ...] = ()

    @staticmethod
    def of(x: Register) -> "Index":
        return Index(0, ((x, 1),))

    @property
    def lanes(self) -> int:
        return max((x.lanes for x, _ in self.terms), default=1)

    def plus(self, other: "Index | int", factor: int = 1) -> "Index":
        """self + factor * other."""
        if isinstance(other, int):
            return Index(self.constant + factor * other, self.terms)
        constant = self.constant + factor * other.constant
        if not other.terms or not factor:
            return Index(constant, self.terms)
        terms = dict(self.terms)
        for x, multiple in other.terms:
            terms[x] = terms.get(x, 0) + factor * multiple
        # The outermost come first, so that their sum can leave the inner loops.
        kept = sorted((x.lanes, x.level, x, multiple) for x, multiple in terms.items() if multiple)
        return Index(constant, tuple((x, multiple) for _, _, x, multiple in kept))

    def split(self) -> tuple["Index", int]:
        """The index without its lane numbers, and the step that those take from lane to lane."""
        step = sum(multiple for x, multiple in self.terms if x.is_literal)
        return Index(
            self.constant, tuple(term for term in self.terms if not term[0].is_literal)
        ), step

    def in_lane(self, lane: "Index") -> "Index":
        first, step = self.split()
        return first.plus(lane, step)

    def register(self, f: Function, element: str = "i64") -> Register:
        """It wraps around in a narrower element."""
        modulus = 1 << integer(0, element).bits
        total = integer(self.constant % modulus, element)
        for x, multiple in self.terms:
            term = (
                lane_numbers(x.lanes, element) if x.is_literal else f.convert("trunc", x, element)
            )
            if multiple != 1:
                term = f.binary("mul", term, integer(multiple % modulus, element))
            total = term if total.name == "0" else f.binary("add", total, term)
        return total


ZERO = Index()
Indices = tuple[Index, ...]


def weighted_sum(indices: Iterable[Index], factors: Iterable[int], start: Index = ZERO) -> Index:
    for index, factor in zip(indices, factors, strict=True):
        start = start.plus(index, factor)
    return start


class Span(NamedTuple):
    """A range along one axis."""

    start: Index
    length: int


def whole(shape: Iterable[int]) -> list[Span]:
    return [Span(ZERO, length) for length in shape]


def lanes_for(length: int, most: int) -> int:
    return min(most, 1 << (length.bit_length() - 1))


@contextlib.contextmanager
def sweep(
    f: Function, spans: Sequence[Span], along: int | None = None, lanes: int = 1
) -> Iterator[tuple[Indices, Register | None]]:
    """Loops over the spans, with a vector along one of them. Gives the position, and a mask.

    Where `lanes` does not divide the length, the last vector overlaps the one before it: 10
    elements are the vectors at 0, 4 and 6. The mask, if there is one, leaves out what is repeated.
    """
    position, is_new = [], None
    with contextlib.ExitStack() as loops:
        for axis, (index, length) in enumerate(spans):
            step = lanes if axis == along else 1
            if length > step:
                counter = loops.enter_context(f.counting(integer(0), integer(length), step))
                if length % step:
                    first, counter = counter, f.intrinsic("smin", counter, integer(length - step))
                    repeats = f.convert("trunc", f.binary("sub", first, counter), "i32")
                    is_new = f.binary("icmp sge", lane_numbers(step, "i32"), repeats)
                index = index.plus(Index.of(counter))
            position.append(index.plus(Index.of(lane_numbers(step))) if step > 1 else index)
        yield tuple(position), is_new
