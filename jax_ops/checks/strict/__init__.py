"""The entries of JAX's primitives, as strict mode defines them.

Each module here is a family, and lists its entries in `ENTRIES`; the catalog finds it by itself.
`basic.py` is the model. `python -m jax_ops digest --op NAME --record` ships a new entry's digests.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from jax_ops.checks.entry import Entry, Function, Trial, Trials
from jax_ops.core.dtypes import DType
from jax_ops.fusion import fuse


@dataclass(repr=False, eq=False)
class StrictEntry(Entry):
    """A plain JAX function, which is digested and timed under `fuse(strict=True)`.

    A digest must outlast an upgrade of JAX, so it covers values and no derivatives. For the same
    reason `function` should bind primitives from `jax.lax` directly: JAX may change how it
    decomposes a function of `jax.numpy`. Operands come from `checks.samples`, and from arithmetic
    that IEEE 754 defines, never from BLAS or libm.
    """

    name: str  # The primitive's, with "lax." before it if one of our ops has that name.
    function: Function  # Takes a trial's operands and options. It may return a pytree of arrays.
    dtypes: Sequence[DType]
    digested: Trials
    timed: Trials  # Each of these needs a label.
    group: str = "strict primitives"

    has_peers = False

    def ours(self, trial: Trial) -> Function:
        return fuse(self.stock(trial), strict=True)

    def stock(self, trial: Trial) -> Function:
        def results(*operands: Array) -> tuple[Array, ...]:
            """As a flat tuple, which is what the timer waits for."""
            return tuple(jax.tree.leaves(self.function(*operands, **trial.options)))

        return results

    def digested_results(self, dtypes: Sequence[DType]) -> dict[str, Any]:
        return {
            dtype.name: [self.ours(trial)(*trial.operands) for trial in self.digested(dtype)]
            for dtype in dtypes
        }

    def timed_trials(self, dtype: DType, size: int) -> Iterable[Trial]:
        return self.timed(dtype)
