"""The contests of single ops: which there are, and their operands and calls."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

import jax_ops
from jax_ops import timing
from jax_ops.checks import samples
from jax_ops.checks.bench import peers
from jax_ops.checks.bench.contest import Contest, Subject
from jax_ops.checks.trials import ArrayOp, Trial
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.primitives.record import ElementwiseOp

VIEWS: dict[str, Callable[[Any], Any]] = {
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[::-1, 1:-1],
    "stepped": lambda x: x[:, ::2],
}
# Magnitudes, from a dtype's limits and shares that are uniform from 0 to 1.
HARD_INPUTS: dict[str, Callable[[Any, NDArray[Any]], Any]] = {
    "huge": lambda info, share: float(info.max) ** (0.5 + share / 2),
    "subnormal": lambda info, share: (
        np.ceil(share * (2**info.nmant - 1)).clip(1) * float(info.smallest_subnormal)
    ),
    "nan": lambda info, share: np.nan,
    "infinite": lambda info, share: np.inf,
}

_FUNCTION_FAMILIES = {
    "activations",
    "exponential",
    "hyperbolic",
    "power",
    "special",
    "trigonometric",
}
_BLAS_PAUSE_SECONDS = 0.1  # OpenBLAS's threads spin for far longer than the others.


@dataclass(frozen=True)
class Case:
    op: ElementwiseOp | ArrayOp
    dtype: DType
    size: int
    inputs: str = "typical"
    grad: bool = False
    view: str | None = None
    with_peers: bool = False

    @property
    def group(self) -> str:
        op = self.op
        if isinstance(op, ArrayOp):
            return op.group
        if op.family in _FUNCTION_FAMILIES or op.name == "fmod":
            return "functions"
        costly = op.name in {"angle", "floor_divide", "remainder"}
        return "other costly ops" if costly else "cheap ops"

    @property
    def exists(self) -> bool:
        op, dtype = self.op, self.dtype
        if dtype not in op.dtypes:
            return False
        if self.inputs != "typical" and (self.group != "functions" or dtype not in dtypes.FLOATS):
            return False
        if isinstance(op, ArrayOp):
            return not self.grad and not self.view
        real = {*op.operand_dtypes(dtype), op.result_dtype(dtype)} <= set(dtypes.FLOATS)
        return not self.grad or (op.differentiable and real)

    def contests(self) -> Iterator[Contest]:
        if isinstance(self.op, ArrayOp):
            return (self._contest(trial) for trial in self.op.timed(self.dtype))
        other = dtypes.FLOAT64 if self.dtype == dtypes.FLOAT32 else dtypes.FLOAT32
        options = {} if self.op.kernel else {"dtype": other}
        operands = samples.typical_operands(self.op, self.dtype, self.size)
        return iter([self._contest(Trial(operands, options))])

    @property
    def _differentiated(self) -> tuple[int, ...]:
        partials = self.op.partials if self.grad and isinstance(self.op, ElementwiseOp) else ()
        return tuple(index for index, partial in enumerate(partials) if partial)

    def _contest(self, trial: Trial) -> Contest:
        hard = self.inputs != "typical"
        typical = self._on_device(trial.operands)
        operands = self._on_device(hardened(trial.operands, self.inputs)) if hard else typical
        size = max(VIEWS[self.view](operands[0]).size, 1) if self.view else operands[0].size
        ours = self._compiled(trial.bound(self.op.function), jax_ops.view)
        xla = self._compiled(trial.bound(self.op.reference), jnp.asarray)
        uses_blas = self.with_peers and self.group.endswith("products")
        return Contest(
            Subject(
                op=self.op.name,
                dtype=self.dtype.name,
                size=size,
                group=trial.group or self.group,
                label=trial.label,
                inputs=self.inputs,
            ),
            operands,
            functools.partial(ours, *operands),
            functools.partial(xla, *operands),
            peers.calls(self.op.name, trial, self._differentiated) if self.with_peers else {},
            functools.partial(ours, *typical) if hard else None,
            _BLAS_PAUSE_SECONDS if uses_blas else timing.PAUSE_SECONDS,
        )

    def _on_device(self, operands: samples.Operands) -> list[Array]:
        if self.view:
            side = math.isqrt(self.size)
            operands = [x[: side * side].reshape(side, side) for x in operands]
        return [jnp.asarray(x) for x in operands]

    def _compiled(
        self, function: Callable[..., Array], wrap: Callable[..., Any]
    ) -> Callable[..., Any]:
        def on_views(*operands: Array) -> Array:
            return function(*(VIEWS[str(self.view)](wrap(x)) for x in operands))

        def with_gradient(*operands: Array) -> tuple[Array, ...]:
            value, slopes = jax.vmap(jax.value_and_grad(function, self._differentiated))(*operands)
            return value, *slopes

        return jax.jit(on_views if self.view else with_gradient if self.grad else function)


def hardened(operands: Sequence[NDArray[Any]], kind: str) -> samples.Operands:
    """Every element is hard. The signs stay, so that `log` is still given positive numbers."""
    hard = []
    for stream, x in enumerate(operands):
        share = samples.uniform(dtypes.FLOAT64, 0, 1, x.size, len(operands) + stream)
        magnitudes = HARD_INPUTS[kind](jnp.finfo(x.dtype), share)
        hard.append(np.copysign(magnitudes, x.astype(np.float64)).astype(x.dtype))
    return hard
