"""A hash of each op's results and derivatives in each dtype, which every machine must match."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jax_ops.checks import samples
from jax_ops.checks.entry import Entry
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.primitives.record import ElementwiseOp

SHIPPED = Path(__file__).with_name("digests.json")
SAMPLE_SIZE = 2048

# Branches that an op's typical operands miss: the range of each operand, and which are whole.
_OTHER_RANGES: dict[str, tuple[list[tuple[float, float]], list[int]]] = {
    "ive": ([(-30, 30), (0, 4)], []),
    "kve": ([(-30, 30), (0, 4)], []),
    "polygamma": ([(0, 48), (-15, 30)], [0]),
    "zeta": ([(2, 16), (-15, 2)], [0]),
}


def shipped() -> dict[str, dict[str, str]]:
    """By the entry's name, then the dtype's."""
    digests: dict[str, dict[str, str]] = json.loads(SHIPPED.read_text())
    return digests


def operands(op: ElementwiseOp, dtype: DType) -> samples.Operands:
    """What an elementwise op is digested on: every bit pattern, if there are at most 2^16."""
    if op.arity == 1 and dtype in dtypes.NARROW:
        every = np.arange(256**dtype.itemsize, dtype=f"uint{8 * dtype.itemsize}").view(dtype)
        return [samples.canonical_nans(every)]
    varied = samples.varied_operands(op, dtype, SAMPLE_SIZE)
    if op.name not in _OTHER_RANGES:
        return varied
    ranges, whole = _OTHER_RANGES[op.name]
    elsewhere = dataclasses.replace(op, typical=ranges, whole=whole)
    others = samples.typical_operands(elsewhere, dtype, SAMPLE_SIZE)
    return [np.concatenate(parts) for parts in zip(varied, others, strict=True)]


def results(op: ElementwiseOp, arrays: Sequence[Array]) -> list[Array]:
    """The op's value, and its derivative in each operand; for `astype`, each cast."""
    if op.kernel is None:
        return [op.function(*arrays, dtype=target) for target in dtypes.ALL]
    value = op.function(*arrays)
    if value.dtype not in dtypes.INEXACT or not op.differentiable:
        return [value]

    def along(index: int) -> Callable[[Array], Array]:
        return lambda x: op.function(*arrays[:index], x, *arrays[index + 1 :])

    # Each operand serves as its own tangent, which varies the factor at no cost.
    inexact = [(index, x) for index, x in enumerate(arrays) if x.dtype in dtypes.INEXACT]
    free = [(index, x) for index, x in inexact if index not in op.fixed]
    return [value, *(jax.jvp(along(index), [x], [x])[1] for index, x in free)]


def hash_of(arrays: Iterable[Array]) -> str:
    hashed = hashlib.sha256()
    for x in arrays:
        hashed.update(samples.canonical_nans(np.asarray(x)).tobytes())
    return hashed.hexdigest()[:16]


def compute(entry: Entry, chosen: Sequence[DType]) -> dict[str, str]:
    """The entry's digests, by name, in those of the chosen dtypes that it has."""
    with jax.enable_x64():
        found = entry.digested_results([dtype for dtype in entry.dtypes if dtype in chosen])
        return {name: hash_of(jax.tree.leaves(arrays)) for name, arrays in found.items()}


def write(path: Path, digests: dict[str, dict[str, str]]) -> None:
    path.write_text(json.dumps(digests, indent=1, sort_keys=True) + "\n")
