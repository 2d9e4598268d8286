"""The entries of the elementwise ops.

An op that has a formula in `accuracy/definitions/` gets its entry from that. Its cases follow
from its record, so only what is particular to an op is written here.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jax_ops.checks import digest, samples
from jax_ops.checks.accuracy.definitions import DEFINITIONS, Definition
from jax_ops.checks.entries import OpEntry
from jax_ops.checks.entry import Function, Trial
from jax_ops.core.counts import OF_COUNTS
from jax_ops.core.dtypes import FLOAT32, FLOAT64, FLOATS, INEXACT, DType
from jax_ops.ops import OPS
from jax_ops.primitives.record import ElementwiseOp

# The benchmark's groups. The first has whole families; an op of any other is cheap by default.
FUNCTIONS, _COSTLY, _CHEAP = "functions", "other costly ops", "cheap ops"
_FUNCTION_FAMILIES = {
    "activations",
    "exponential",
    "hyperbolic",
    "power",
    "special",
    "trigonometric",
}
SPECIAL_FUNCTIONS = "special functions"
_SPECIAL_FAMILIES = {"bessel", "counts", "incomplete", "normal", "zeta"}

# For the name of each digest, the operands of each call that it covers.
_DigestedOperands = dict[str, list[samples.Operands]]


@dataclass(repr=False, eq=False)
class ElementwiseEntry(OpEntry):
    op: ElementwiseOp
    group: str
    definition: Definition | None  # The oracle where the op rounds.
    in_numpy: Function | None  # The oracle where it does not: on integers, say.
    more_digested: Callable[[DType], _DigestedOperands] | None = None
    timed_options: Callable[[DType], dict[str, Any]] | None = None

    takes_any_size = True

    def digested_results(self, dtypes: Sequence[DType]) -> dict[str, Any]:
        inputs = {dtype.name: [digest.operands(self.op, dtype)] for dtype in dtypes}
        if self.more_digested:
            for dtype in dtypes:
                inputs |= self.more_digested(dtype)

        def run(calls: list[Any]) -> list[Any]:
            return [digest.results(self.op, operands) for operands in calls]

        # One compilation serves every dtype.
        results = jax.jit(lambda inputs: list(map(run, inputs)))(list(inputs.values()))
        return dict(zip(inputs, results, strict=True))

    def timed_trials(self, dtype: DType, size: int) -> Iterable[Trial]:
        options = self.timed_options(dtype) if self.timed_options else {}
        return [Trial(samples.typical_operands(self.op, dtype, size), options)]

    def gradient_operands(self, dtype: DType) -> tuple[int, ...]:
        if not {*self.op.operand_dtypes(dtype), self.op.result_dtype(dtype)} <= set(FLOATS):
            return ()
        given = (position for position, partial in enumerate(self.op.partials) if partial)
        return tuple(position for position in given if position not in self.op.fixed)


def _integer_exponents(dtype: DType) -> _DigestedOperands:
    """These have kernels of their own. Their digests are named like "float32^int"."""
    if dtype not in INEXACT:
        return {}
    calls = [
        samples.whole_power_operands(dtype, np.dtype(exponent), digest.SAMPLE_SIZE)
        for exponent in (np.int32, np.int64, np.uint64)
    ]
    return {f"{dtype.name}^int": calls}


def _integer_counts(name: str, dtype: DType) -> _DigestedOperands:
    """These run in float64, whatever the result's dtype. Their digest is named "float32^int"."""
    if dtype != FLOAT32:
        return {}
    op = OPS[name]
    rows = samples.distribution_operands(op, FLOAT64, digest.SAMPLE_SIZE)
    operands = [x.astype(np.int64 if at in op.whole else dtype) for at, x in enumerate(rows)]
    return {f"{dtype.name}^int": [operands]}


def _wrapping_power(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    modulus = 256**x.itemsize

    def power(base: int, exponent: int) -> int:
        is_truncated = exponent < 0 and abs(base) != 1
        return 0 if is_truncated else pow(base, abs(exponent), modulus)

    return np.array(list(map(power, x.tolist(), y.tolist())), np.uint64).astype(x.dtype)


def _from_parts(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """Not x + 1j * y, in which an infinite y would make the real part NaN."""
    return np.stack([x, y], axis=-1).view(f"c{2 * x.itemsize}")[..., 0]


# The ops that have no definition, since they never round. NumPy has each under our name.
_WITHOUT_DEFINITION = [
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("isnan", "isinf", "isfinite", "signbit", "where"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "left_shift", "right_shift"),
]

# The fields that differ from what `_entry` would give.
_PARTICULARS: dict[str, dict[str, Any]] = {
    "angle": {"group": _COSTLY},
    # Its oracle is in the tests of casts, which hold each pair of dtypes to exact rationals.
    "astype": {
        "in_numpy": None,
        "timed_options": lambda dtype: {"dtype": FLOAT64 if dtype == FLOAT32 else FLOAT32},
    },
    "ceil": {"in_numpy": np.copy},
    "complex": {"in_numpy": _from_parts},
    "conj": {"in_numpy": lambda x: np.conj(x).astype(x.dtype)},
    "floor": {"in_numpy": np.copy},
    "floor_divide": {"group": _COSTLY},
    "fmod": {"group": FUNCTIONS},
    "pow": {"in_numpy": _wrapping_power, "more_digested": _integer_exponents},
    "relu": {"in_numpy": lambda x: np.maximum(x, 0)},
    "remainder": {"group": _COSTLY},
    "trunc": {"in_numpy": np.copy},
    **{name: {"more_digested": functools.partial(_integer_counts, name)} for name in OF_COUNTS},
}


def _group(family: str) -> str:
    if family in _SPECIAL_FAMILIES:
        return SPECIAL_FUNCTIONS
    return FUNCTIONS if family in _FUNCTION_FAMILIES else _CHEAP


def _entry(name: str) -> ElementwiseEntry:
    op = OPS[name]
    usual: dict[str, Any] = {
        "group": _group(op.family),
        "definition": DEFINITIONS.get(name),
        "in_numpy": getattr(np, name, None),
    }
    return ElementwiseEntry(op, **usual | _PARTICULARS.get(name, {}))


ENTRIES = [_entry(name) for name in sorted({*DEFINITIONS, *_WITHOUT_DEFINITION, *_PARTICULARS})]
