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
from jax_ops.checks.entries.elementwise import FUNCTIONS
from jax_ops.checks.entry import Entry, Trial
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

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

_BLAS_PAUSE_SECONDS = 0.1  # OpenBLAS's threads spin for far longer than the others.


@dataclass(frozen=True)
class Case:
    """One entry in one dtype, and how to time it. Each of the entry's trials is a contest."""

    entry: Entry
    dtype: DType
    size: int
    inputs: str = "typical"  # Or a key of HARD_INPUTS.
    grad: bool = False
    view: str | None = None  # A key of VIEWS.
    with_peers: bool = False

    @property
    def exists(self) -> bool:
        """Whether the entry can be timed this way."""
        entry, dtype = self.entry, self.dtype
        if dtype not in entry.dtypes:
            return False
        if self.inputs != "typical" and (entry.group != FUNCTIONS or dtype not in dtypes.FLOATS):
            return False
        if self.view:
            return entry.takes_any_size
        return not self.grad or bool(self._differentiated)

    def contests(self) -> Iterator[Contest]:
        return map(self._contest, self.entry.timed_trials(self.dtype, self.size))

    @property
    def _differentiated(self) -> tuple[int, ...]:
        return self.entry.gradient_operands(self.dtype) if self.grad else ()

    def _contest(self, trial: Trial) -> Contest:
        entry, is_hard = self.entry, self.inputs != "typical"
        typical = self._on_device(trial.operands)
        operands = self._on_device(hardened(trial.operands, self.inputs)) if is_hard else typical
        size = max(VIEWS[self.view](operands[0]).size, 1) if self.view else operands[0].size
        ours = self._compiled(entry.ours(trial), jax_ops.view)
        xla = self._compiled(entry.stock(trial), jnp.asarray)
        has_peers = self.with_peers and entry.has_peers
        uses_blas = has_peers and entry.group.endswith("products")
        return Contest(
            subject=Subject(
                op=entry.name,
                dtype=self.dtype.name,
                size=size,
                group=trial.group or entry.group,
                label=trial.label,
                inputs=self.inputs,
            ),
            operands=operands,
            ours=functools.partial(ours, *operands),
            xla=functools.partial(xla, *operands),
            peers=peers.calls(entry.name, trial, self._differentiated) if has_peers else {},
            ours_on_typical=functools.partial(ours, *typical) if is_hard else None,
            pause_seconds=_BLAS_PAUSE_SECONDS if uses_blas else timing.PAUSE_SECONDS,
        )

    def _on_device(self, operands: samples.Operands) -> list[Array]:
        if self.view:
            side = math.isqrt(self.size)
            operands = [x[: side * side].reshape(side, side) for x in operands]
        return [jnp.asarray(x) for x in operands]

    def _compiled(
        self, function: Callable[..., Array], wrap: Callable[..., Any]
    ) -> Callable[..., Any]:
        """`function` under `jit`, as this case times it. `wrap` makes an operand ready to view."""

        def on_views(*operands: Array) -> Array:
            return function(*(VIEWS[str(self.view)](wrap(x)) for x in operands))

        def with_gradient(*operands: Array) -> tuple[Array, ...]:
            value, slopes = jax.vmap(jax.value_and_grad(function, self._differentiated))(*operands)
            return value, *slopes

        if self.view:
            return jax.jit(on_views)
        return jax.jit(with_gradient if self.grad else function)


def hardened(operands: Sequence[NDArray[Any]], kind: str) -> samples.Operands:
    """Every element is hard. The signs stay, so that `log` is still given positive numbers."""
    hard = []
    for stream, x in enumerate(operands):
        share = samples.uniform(dtypes.FLOAT64, 0, 1, x.size, len(operands) + stream)
        magnitudes = HARD_INPUTS[kind](jnp.finfo(x.dtype), share)
        hard.append(np.copysign(magnitudes, x.astype(np.float64)).astype(x.dtype))
    return hard
