"""A hash of each op's results and derivatives in each dtype, which every machine must match."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jax_ops.checks import samples
from jax_ops.checks.trials import ArrayOp
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.primitives.record import ElementwiseOp

SHIPPED = Path(__file__).with_name("digests.json")
_SAMPLE_SIZE = 2048


def shipped() -> dict[str, dict[str, str]]:
    """By the op's name, then the dtype's."""
    digests: dict[str, dict[str, str]] = json.loads(SHIPPED.read_text())
    return digests


def operands(op: ElementwiseOp, dtype: DType) -> samples.Operands:
    if op.arity == 1 and dtype in dtypes.NARROW:
        every = np.arange(256**dtype.itemsize, dtype=f"uint{8 * dtype.itemsize}").view(dtype)
        return [samples.canonical_nans(every)]
    return samples.varied_operands(op, dtype, _SAMPLE_SIZE)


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
    return [value, *(jax.jvp(along(index), [x], [x])[1] for index, x in inexact)]


def hash_of(arrays: Iterable[Array]) -> str:
    hashed = hashlib.sha256()
    for x in arrays:
        hashed.update(samples.canonical_nans(np.asarray(x)).tobytes())
    return hashed.hexdigest()[:16]


def _trial_results(op: ArrayOp, dtype: DType) -> list[Array]:
    """Each trial's value, and its derivative along its first operand."""
    trials = list(op.digested(dtype))

    def run(all_operands: Sequence[Sequence[Array]]) -> Iterator[Array]:
        for trial, (x, *others) in zip(trials, all_operands, strict=True):
            function = functools.partial(_with_others, trial.bound(op.function), others)
            yield from jax.jvp(function, [x], [x]) if dtype in dtypes.INEXACT else [function(x)]

    outputs: list[Array] = jax.jit(lambda xs: list(run(xs)))([trial.operands for trial in trials])
    return outputs


def _with_others(function: Callable[..., Array], others: Sequence[Array], x: Array) -> Array:
    return function(x, *others)


def _whole_power_digests(op: ElementwiseOp, bases: Sequence[DType]) -> dict[str, str]:
    """Integer exponents have kernels of their own. Their digests are named like "float32^int"."""
    inputs = {
        f"{dtype.name}^int": [
            samples.whole_power_operands(dtype, np.dtype(exponent), _SAMPLE_SIZE)
            for exponent in (np.int32, np.int64, np.uint64)
        ]
        for dtype in bases
    }
    run = jax.jit(lambda xs: {name: [results(op, pair) for pair in xs[name]] for name in xs})
    outputs = run(inputs)
    return {name: hash_of(jax.tree.leaves(outputs[name])) for name in inputs}


def compute(op: ElementwiseOp | ArrayOp, chosen: Sequence[DType]) -> dict[str, str]:
    """By the name of each chosen dtype that the op computes in."""
    with jax.enable_x64():
        if isinstance(op, ArrayOp):
            return {d.name: hash_of(_trial_results(op, d)) for d in op.dtypes if d in chosen}
        inputs = {dtype.name: operands(op, dtype) for dtype in op.dtypes if dtype in chosen}
        run = jax.jit(lambda inputs: {name: results(op, xs) for name, xs in inputs.items()})
        outputs = run(inputs)
        digests = {name: hash_of(outputs[name]) for name in inputs}
        if op.name == "pow":
            digests |= _whole_power_digests(op, [d for d in dtypes.INEXACT if d in chosen])
    return digests
