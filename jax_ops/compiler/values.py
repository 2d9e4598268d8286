"""A program, as a graph of arrays of real numbers, integers and bools.

Each kind of value says how one of its elements follows from the elements of its operands. Whether
it is ever stored is decided later.
"""

import math
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape

# An array of at most this many elements is computed as scalars, with no loop.
SMALL = 16

# A reduction of at most this many terms is written out, term by term.
_FEW_TERMS = 8
_MOST_UNROLLED_STEPS = 256


@dataclass(eq=False)
class Scope:
    """The whole program, the body of a loop, or an arm of a branch."""

    depth: int = 0
    # A value that is made here may move out to this scope, if its operands allow it.
    outermost: "Scope | None" = None
    results: list["Value"] = field(default_factory=list)


@dataclass(eq=False)
class Value:
    shape: Shape
    dtype: DType
    operands: tuple["Value", ...]
    scope: Scope = field(init=False, repr=False)
    number: int = field(init=False)  # It is greater than that of anything that the value needs.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL


@dataclass(eq=False)
class Input(Value):
    pass


@dataclass(eq=False)
class Constant(Value):
    """It is always small. A larger one is an input."""

    array: NDArray[Any]


@dataclass(eq=False)
class Empty(Value):
    """Memory that updates will fill."""


@dataclass(eq=False)
class Iota(Value):
    """0, 1, 2 and so on, along its one axis."""


@dataclass(eq=False)
class Map(Value):
    """An op of `arithmetic`, on operands of its own shape."""

    op: str


@dataclass(eq=False)
class Apply(Value):
    """One of the engine's kernels, on each element of the first `rank` axes.

    A complex operand or result has one more axis, for its two parts.
    """

    code: int
    kernel_dtype: DType
    rank: int


@dataclass(eq=False)
class View(Value):
    """Some elements of the first operand.

    Each further operand has the view's shape, and moves it along one of `axes` of the first: that
    is a gather, or a slice at a computed place. The program must keep them within bounds.
    """

    layout: Layout
    axes: tuple[int, ...] = ()


@dataclass(eq=False)
class Reshape(Value):
    """The memory of its operand, under another shape."""


@dataclass(eq=False)
class Place(Value):
    """Its operands, each laid over those before it, as in a concatenation or a padding."""

    starts: tuple[Shape, ...]
    steps: tuple[Shape, ...]

    @property
    def cut_axes(self) -> list[int]:
        """Those that some operand does not cover."""
        axes = enumerate(self.shape)
        return [axis for axis, n in axes if any(x.shape[axis] != n for x in self.operands)]


@dataclass(eq=False)
class Update(Value):
    """The first operand, with the second written where a `View` with these fields would read.

    The third operand says whether an update is kept, and the rest move it along `axes`. Those are
    the same throughout a window. Windows are written in order, or joined to what is there by `op`.
    """

    layout: Layout
    axes: tuple[int, ...]
    window_axes: tuple[int, ...]
    op: str | None


@dataclass(eq=False)
class Reduce(Value):
    """Drops `axes`. Its op is one of `arithmetic`, or else:

    "sum"    the exact sum of floats, rounded once;
    "chain"  from +0, a fused multiply-add with each pair of terms of its two operands, in order.
    """

    op: str
    axes: tuple[int, ...]

    @property
    def kept_axes(self) -> list[int]:
        return [axis for axis in range(len(self.operands[0].shape)) if axis not in self.axes]

    @property
    def term_count(self) -> int:
        return self.operands[0].size // self.size

    @property
    def is_unrolled(self) -> bool:
        return is_unrolled(self.size, self.term_count)


def is_unrolled(size: int, term_count: int) -> bool:
    is_tiny = max(size, term_count) <= SMALL and size * term_count <= _MOST_UNROLLED_STEPS
    return term_count <= _FEW_TERMS or is_tiny


@dataclass(eq=False)
class Call(Value):
    """A call of the engine, as `call_engine` in xla_ffi/cpu/compiled/services.h describes it."""

    description: tuple[int, ...]
    has_extents: bool  # Whether an empty array follows the operands.


@dataclass(eq=False)
class Parameter(Value):
    """What a loop carries, as its body sees it."""


@dataclass(eq=False)
class Control(Value):
    """It has no elements of its own, but `outcomes`, whose one operand it is."""

    scopes: list[Scope]
    outcomes: list["Outcome"] = field(default_factory=list, init=False)


@dataclass(eq=False)
class Outcome(Value):
    pass


@dataclass(eq=False)
class Loop(Control):
    """Carries its operands through its one scope, for as long as the first of them is true."""

    parameters: list[Parameter]


@dataclass(eq=False)
class Branch(Control):
    """Runs the scope whose position is its operand."""


@dataclass(frozen=True)
class Program:
    inputs: list[Input]
    root: Scope
    values: list[Value]  # By number. Some may not be needed.


def moving_axes(shape: Shape) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length != 1]


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
