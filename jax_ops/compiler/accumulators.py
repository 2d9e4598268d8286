"""How reductions take in their terms, lane by lane. A state is a tuple of registers.

A float sum is an estimate with a bound on its error, as in xla_ffi/math/common/reducers.h. If all
that lies within the bound rounds to one value, that is the exact sum's too. Otherwise it is in
doubt, and the caller adds the terms again, exactly.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from jax_ops.compiler import services
from jax_ops.compiler.arithmetic import WIDE_FLOATS, bits_of, cast, compute, literal
from jax_ops.compiler.assembly import Function, Register, integer
from jax_ops.compiler.values import Reduce
from jax_ops.core.dtypes import BOOL, FLOAT32, FLOAT64, DType

State = tuple[Register, ...]

_MERGES = 64  # More than the lanes and the tiles of any sum need, since they merge in pairs.


class Accumulator(Protocol):
    neutral: Register  # A term that changes nothing.

    def start(self) -> State: ...
    def add(self, f: Function, state: State, *terms: Register) -> State: ...
    def merge(self, f: Function, one: State, other: State) -> State: ...
    def finish(self, f: Function, state: State) -> tuple[Register, Register | None]:
        """The result, and the lanes in which it is in doubt, if any can be."""


def accumulator_of(value: Reduce, terms_per_lane: int) -> Accumulator:
    if value.op == "sum":
        return _Estimate(value.dtype, 2 * (terms_per_lane + _MERGES))
    return _Fold(value.op, value.dtype)


def reduce_unrolled(f: Function, value: Reduce, terms: Sequence[Sequence[Register]]) -> Register:
    """`terms` has the elements of each operand, for each term."""
    if value.op == "sum":
        return _short_sum(f, f.alike(*(term for (term,) in terms)), value.dtype)
    fold = _Fold(value.op, value.dtype)
    state, rest = (fold.start(), terms) if value.op == "chain" else (tuple(terms[0]), terms[1:])
    for term in rest:
        state = fold.add(f, state, *term)
    return state[0]


def merge_lanes(f: Function, accumulator: Accumulator, state: State) -> State:
    while (lanes := state[0].lanes) > 1:
        low, high = (
            tuple(f.shuffle(x, None, range(start, start + lanes // 2)) for x in state)
            for start in (0, lanes // 2)
        )
        state = accumulator.merge(f, low, high)
    return state


class _Fold:
    """Nothing is estimated."""

    def __init__(self, op: str, dtype: DType) -> None:
        self._op, self._dtype = op, dtype
        if dtype in WIDE_FLOATS:
            least, most = -np.inf, np.inf
        else:
            least, most = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        all_ones = most if least == 0 else -1
        neutrals = {"maximum": least, "minimum": most, "bitwise_and": all_ones, "multiply": 1}
        self.neutral = literal(neutrals.get(op, 0), dtype)

    def start(self) -> State:
        return (self.neutral,)

    def add(self, f: Function, state: State, *terms: Register) -> State:
        if self._op == "chain":
            return (f.intrinsic("fma", *terms, *state),)
        return (compute(f, self._op, self._dtype, [*state, *terms]),)

    def merge(self, f: Function, one: State, other: State) -> State:
        return self.add(f, one, *other)

    def finish(self, f: Function, state: State) -> tuple[Register, None]:
        return state[0], None


def _two_sum(f: Function, x: Register, y: Register) -> tuple[Register, Register]:
    """The rounded sum, and its excess over the exact one, which is never -0."""
    total = f.binary("fadd", x, y)
    part = f.binary("fsub", total, x)
    first, second = f.binary("fsub", f.binary("fsub", total, part), x), f.binary("fsub", part, y)
    return total, f.binary("fadd", first, second)


def _lesser(f: Function, x: Register, least: Register) -> Register:
    """It skips an x that is NaN."""
    return f.select(f.binary("fcmp olt", x, least), x, least)


class _Estimate:
    """The state is the sum in float64; the sum of the terms' sizes; a number just under the least
    size that is not zero; and, for float64 terms, the excess of the first over the exact sum.

    Every partial sum is a multiple of the last place of the least term. So where the sizes are
    close enough, nothing has been rounded, and even a tie is not in doubt.
    """

    def __init__(self, dtype: DType, roundings: int) -> None:
        self._dtype = dtype
        self._unit = roundings * 2.0**-53
        self.neutral = literal(-0.0, dtype)

    def start(self) -> State:
        sizes = literal(0, self._dtype), literal(np.inf, self._dtype)
        excess = (literal(0, FLOAT64),) if self._dtype == FLOAT64 else ()
        return literal(-0.0, FLOAT64), *sizes, *excess

    def add(self, f: Function, state: State, *terms: Register) -> State:
        (term,) = terms
        size = f.intrinsic("fabs", term)
        bits = bits_of(f, size)
        under = f.convert("bitcast", f.binary("sub", bits, integer(1, bits.element)), term.element)
        return self.merge(f, state, (cast(f, term, self._dtype, FLOAT64), size, under))

    def merge(self, f: Function, one: State, other: State) -> State:
        sizes = f.binary("fadd", one[1], other[1]), _lesser(f, other[2], one[2])
        if self._dtype == FLOAT32:
            return f.binary("fadd", one[0], other[0]), *sizes
        total, excess = _two_sum(f, one[0], other[0])
        for earlier in (*other[3:], one[3]):
            excess = f.binary("fadd", earlier, excess)
        return total, *sizes, excess

    def is_exact(self, f: Function, state: State) -> Register:
        # float64 has 29 bits more than float32, of which one allows for the roundings of the sizes.
        factor = literal(2.0**-28 if self._dtype == FLOAT32 else self._unit, self._dtype)
        return f.binary("fcmp ole", f.binary("fmul", state[1], factor), state[2])

    def finish(self, f: Function, state: State) -> tuple[Register, Register]:
        zero, unit = literal(0, FLOAT64), literal(self._unit, FLOAT64)
        error = f.binary("fmul", cast(f, state[1], self._dtype, FLOAT64), unit)
        if self._dtype == FLOAT64:  # That bounds the excess, and this its own error.
            error = f.binary("fmul", error, unit)
        # Twice the error also covers the roundings of the bounds themselves.
        slack = f.select(self.is_exact(f, state), zero, f.binary("fadd", error, error))
        excess = state[3] if self._dtype == FLOAT64 else zero
        low, high = (
            cast(f, f.binary("fsub", state[0], f.binary(side, excess, slack)), FLOAT64, self._dtype)
            for side in ("fadd", "fsub")
        )
        return high, f.binary("fcmp une", low, high)


def _short_sum(f: Function, terms: Sequence[Register], dtype: DType) -> Register:
    """A few terms are nearly always added with no error at all, which takes less to see."""
    if dtype == FLOAT32:
        estimate = _Estimate(dtype, 0)
        state = estimate.start()
        for term in terms:
            state = estimate.add(f, state, term)
        found, is_exact = cast(f, state[0], FLOAT64, dtype), estimate.is_exact(f, state)
    else:
        total, excess = _two_sum(f, *terms[:2])
        is_exact = integer(1, "i1")
        for term in terms[2:]:
            total, more = _two_sum(f, total, term)
            before, excess = excess, f.binary("fadd", excess, more)
            # Taking the larger away again is exact, so it gives the other only if the sum was.
            for one, other in ((before, more), (more, before)):
                is_back = f.binary("fcmp oeq", f.binary("fsub", excess, one), other)
                is_exact = f.binary("and", is_exact, is_back)
        found = f.binary("fsub", total, excess)
    result = f.holding(found)
    with f.when(f.any_lane(f.binary("xor", is_exact, integer(1, "i1"))), is_rare=True):
        f.assign(result, services.sum_columns(f, terms))
    return f.value_of(result)
