"""The entries of our own ops. An entry holds the op's oracle and cases; its record has the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from jax_ops.checks.entry import Entry, Function, Trial
from jax_ops.core.dtypes import DType
from jax_ops.core.registry import Op


@dataclass(repr=False, eq=False)
class OpEntry(Entry):
    op: Op

    def __post_init__(self) -> None:
        self.name = self.op.name
        self.dtypes: Sequence[DType] = self.op.dtypes

    def ours(self, trial: Trial) -> Function:
        return trial.with_options(self.op.function)

    def stock(self, trial: Trial) -> Function:
        return trial.with_options(self.op.reference)
