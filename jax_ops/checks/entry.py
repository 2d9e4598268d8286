"""What the checks know of an op, or of a primitive in strict mode."""

import abc
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from jax_ops.checks import samples
from jax_ops.core.dtypes import DType

Function = Callable[..., Any]


@dataclass(frozen=True)
class Trial:
    """The arguments of one call."""

    operands: samples.Operands  # These are traced.
    options: dict[str, Any] = field(default_factory=dict)  # These are constant keywords.
    label: str = ""  # For the benchmark's table.
    group: str = ""  # Where the benchmark counts it, if not with the rest of its entry.

    def with_options(self, function: Function) -> Function:
        """`function`, as one of the operands alone."""
        return functools.partial(function, **self.options)


Trials = Callable[[DType], Iterable[Trial]]


class Entry(abc.ABC):
    """All that the digests and the benchmark ask of an entry, whatever its kind."""

    name: str
    dtypes: Sequence[DType]
    group: str  # The benchmark's summary has a line for each group.

    # Whether the benchmark chooses the operands' size and layout. If not, the trials do.
    takes_any_size: ClassVar[bool] = False
    # Whether the benchmark looks for a function of this name in NumPy and PyTorch.
    has_peers: ClassVar[bool] = True

    def __repr__(self) -> str:
        return self.name

    @abc.abstractmethod
    def ours(self, trial: Trial) -> Function:
        """What is checked, as a function of the trial's operands."""

    @abc.abstractmethod
    def stock(self, trial: Trial) -> Function:
        """The same in plain JAX."""

    @abc.abstractmethod
    def digested_results(self, dtypes: Sequence[DType]) -> dict[str, Any]:
        """For the name of each digest in these dtypes, a pytree of the arrays that it covers."""

    @abc.abstractmethod
    def timed_trials(self, dtype: DType, size: int) -> Iterable[Trial]:
        """One for each row of the benchmark. `size` counts only if the entry takes any size."""

    def gradient_operands(self, dtype: DType) -> tuple[int, ...]:
        """The positions of the operands in which `bench --grad` differentiates; often none."""
        return ()
