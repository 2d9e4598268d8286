"""The entry of an op that is not elementwise."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import jax
from jax import Array

from jax_ops.checks.accuracy.sums import Exact
from jax_ops.checks.entries import OpEntry
from jax_ops.checks.entry import Trial, Trials
from jax_ops.core.dtypes import INEXACT, DType


class Floored(NamedTuple):
    """An exact value whose error is absolute: it is measured in ULP of max(|value|, floor)."""

    value: Fraction
    floor: Fraction


@dataclass(repr=False, eq=False, kw_only=True)
class ArrayEntry(OpEntry):
    group: str
    # Takes the op's arguments, in an inexact dtype. Gives the right value of each element of the
    # result, in row-major order; for a complex result, the real parts and then the imaginary ones.
    oracle: Callable[..., Sequence[Exact | Floored]]
    # Takes a dtype and about how many terms each trial should have. Gives trials for the oracle.
    measured: Callable[[DType, int], Iterable[Trial]]
    digested: Trials
    timed: Trials
    # `accuracy` measures these too. Each is an entry of the same op, with another `quantity`.
    derivatives: Sequence["ArrayEntry"] = ()
    quantity: str = "value"

    def digested_results(self, dtypes: Sequence[DType]) -> dict[str, Any]:
        return {dtype.name: self._results(list(self.digested(dtype))) for dtype in dtypes}

    def timed_trials(self, dtype: DType, size: int) -> Iterable[Trial]:
        return self.timed(dtype)

    def _results(self, trials: Sequence[Trial]) -> Any:
        """Each trial's value, and its derivative along its first operand, from one compilation."""

        def run(trial: Trial, operands: Sequence[Array]) -> Any:
            first, *others = operands
            if first.dtype not in INEXACT:
                return self.ours(trial)(*operands)
            return jax.jvp(lambda x: self.ours(trial)(x, *others), [first], [first])

        run_all = jax.jit(lambda all_operands: list(map(run, trials, all_operands)))
        return run_all([trial.operands for trial in trials])
