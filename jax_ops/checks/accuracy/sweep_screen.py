"""Brackets on a unary function's float32 results, quick enough for all 2^32 inputs.

A libm call costs 10 to 100 ns, so few inputs get one. A binade is cut into runs of 4,096
consecutive inputs, 2^-11 wide, and the float64 formula is evaluated at 15 inputs of each, ends
included. The functions are analytic there, so those values settle the whole run: it rounds to one
number, or to x itself, or a polynomial through eight of them matches the other seven. Any other
run (at a zero, a pole or the edge of the domain) is evaluated input by input.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jax_ops.checks.accuracy.arithmetic import FLOAT64
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.checks.accuracy.formats import Floats, Mask
from jax_ops.checks.accuracy.oracle import SCREEN_ERROR

Singles = NDArray[np.float32]

BINADE = 1 << 23
CHUNK = 1 << 15
"""Inputs bracketed at a time; their float64 values fit in the L2 cache."""

_RUN = 1 << 12
_RUNS_PER_CHUNK = CHUNK // _RUN
_SAMPLED = np.rint((_RUN - 1) * (1 - np.cos(np.linspace(0, np.pi, 15))) / 2).astype(np.uint32)
_NODES, _PROBES = _SAMPLED[0::2], _SAMPLED[1::2]
_PROBE_TOLERANCE = SCREEN_ERROR / 8
_OFFSETS = np.arange(CHUNK, dtype=np.uint32)

_PERIODIC = ("sin", "cos", "tan")
_SMALLEST_ADDED = 2.0**-9
"""Angle addition errs by 2^-51 absolutely, which is too much for a result below this."""

_HALVING = ("gelu", "gelu_tanh", "silu", "i1e")
_HALVING_BELOW = 2.0**-100


class Bracket(NamedTuple):
    """Each correct result is `low` or `high`. Either may be one number for a whole chunk."""

    low: Singles
    high: Singles


def _lagrange_basis() -> Floats:
    """Row i is the polynomial that is 1 at node i and 0 at the others, at each input of a run."""
    nodes, inputs = _NODES.astype(np.float64), np.arange(_RUN)
    return np.array(
        [
            np.prod([(inputs - other) / (node - other) for other in nodes if other != node], axis=0)
            for node in nodes
        ]
    )


_BASIS = _lagrange_basis()


def _widened(bits: NDArray[np.uint32]) -> Floats:
    return bits.view(np.float32).astype(np.float64)


def _evaluate(name: str, x: Floats) -> Floats:
    values = np.broadcast_to(DEFINITIONS[name].value(FLOAT64, x), x.shape)
    if name in _HALVING:
        # These are x/2 + cx^2 with c > 0, but i1e is x/2 - x|x|/2. For 2^24 tiny inputs x/2 is a
        # tie, which the square breaks unseen by float64. A larger push rounds alike and spares MPFR
        # the work.
        push = -x if name == "i1e" else np.abs(x)
        tiny = (np.abs(x) < _HALVING_BELOW) & (x != 0)
        return np.where(tiny, x / 2 + push * 2.0**-32, values)
    return values


def _bracket(values: Floats) -> Bracket:
    low, high = np.empty(values.shape, np.float32), np.empty(values.shape, np.float32)
    np.multiply(values, 1 - SCREEN_ERROR, out=low, casting="same_kind")
    np.multiply(values, 1 + SCREEN_ERROR, out=high, casting="same_kind")
    return Bracket(low, high)


def _per_chunk(holds: Mask) -> Mask:
    return np.asarray(holds.reshape(BINADE // CHUNK, -1).all(axis=1))


def _interpolable(values: Floats) -> Mask:
    """Which runs a polynomial reproduces, to a small relative error throughout."""
    size = np.abs(values)
    miss = np.abs(values[:, 0::2] @ _BASIS[:, _PROBES] - values[:, 1::2])
    level = size.max(axis=1) < 2 * size.min(axis=1)
    return np.asarray(level & (miss.max(axis=1) <= _PROBE_TOLERANCE * size.min(axis=1)))


class _AngleAddition:
    """sin, cos and tan over a binade, however large: the runs all share the offsets' sines."""

    def __init__(self, name: str, run_starts: Floats, first: int) -> None:
        offsets = _widened(_OFFSETS[:_RUN] + np.uint32(first)) - run_starts[0]
        sin, cos = np.sin(run_starts), np.cos(run_starts)
        self._name = name
        self._of_offsets = np.array([np.cos(offsets), np.sin(offsets)])
        self._weights = {"sin": np.stack([sin, cos], 1), "cos": np.stack([cos, -sin], 1)}

    def values(self, runs: slice, bits: NDArray[np.uint32]) -> Floats:
        def added(name: str) -> Floats:
            return np.ravel(self._weights[name][runs] @ self._of_offsets)

        values = added("cos" if self._name == "cos" else "sin")
        cancelled = np.abs(values) < _SMALLEST_ADDED
        if self._name == "tan":
            cos = added("cos")
            cancelled |= np.abs(cos) < _SMALLEST_ADDED
            values /= cos
        redo = np.flatnonzero(cancelled)
        values[redo] = _evaluate(self._name, _widened(bits[redo]))
        return values


def brackets(name: str, binade: int) -> Iterator[Bracket]:
    """A bracket for each chunk of the inputs whose sign and exponent bits are `binade`."""
    first = binade * BINADE
    chunk_starts = np.arange(first, first + BINADE, CHUNK, dtype=np.uint32)
    if DEFINITIONS[name].rounds_alike:
        for start in chunk_starts:
            rounded = _evaluate(name, _widened(_OFFSETS + start)).astype(np.float32)
            yield Bracket(rounded, rounded)
        return

    x = _widened(np.arange(first, first + BINADE, _RUN, dtype=np.uint32)[:, None] + _SAMPLED)
    sampled = _evaluate(name, x)
    low, high = (end.reshape(len(chunk_starts), -1) for end in _bracket(sampled))
    level = low[:, :1].view(np.uint32)
    constant = _per_chunk((low.view(np.uint32) == level) & (high.view(np.uint32) == level))
    constant |= _per_chunk(np.isnan(sampled))
    # Half an ULP is at least 2^-25 of x, so this leaves a factor of two to spare.
    identity = _per_chunk(np.abs(sampled - x) < 2.0**-26 * np.abs(x))
    interpolable = _interpolable(sampled)
    smooth = _per_chunk(interpolable)
    nodes = np.ascontiguousarray(sampled[:, 0::2])
    adder = None
    if name in _PERIODIC and 1 <= abs(x[0, 0]) < np.inf:
        adder = _AngleAddition(name, x[:, 0], first)

    for chunk, start in enumerate(chunk_starts):
        runs = slice(chunk * _RUNS_PER_CHUNK, (chunk + 1) * _RUNS_PER_CHUNK)
        if constant[chunk]:
            value = low[chunk, :1]
            yield Bracket(value, value)
        elif identity[chunk]:
            inputs = (_OFFSETS + start).view(np.float32)
            yield Bracket(inputs, inputs)
        elif adder is not None:
            yield _bracket(adder.values(runs, _OFFSETS + start))
        else:
            values = nodes[runs] @ _BASIS
            if not smooth[chunk]:
                rough = ~interpolable[runs]
                bits = (_OFFSETS + start).reshape(values.shape)
                values[rough] = _evaluate(name, _widened(bits[rough]))
            yield _bracket(values.ravel())
