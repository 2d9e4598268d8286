"""What an op means on real numbers, and its partial derivatives.

A formula takes an arithmetic `m` and the operands. It must not cancel, since float64 screens the
narrow dtypes with it. A derivative is NaN where the contract leaves it open.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

# The arithmetics need gmpy2 and SciPy. The digests and the benchmark import this without them.
if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from jax_ops.checks.accuracy.arithmetic import Numbers
    from jax_ops.checks.accuracy.formats import Mask
    from jax_ops.checks.accuracy.sampling import Sampler

Formula = Callable[..., "Numbers"]


@dataclass(frozen=True)
class Definition:
    """An op's value and its derivative in each operand."""

    value: Formula
    partials: tuple[Formula | None, ...]
    """None for an operand in which no derivative is bounded, such as a count."""
    rounds_alike: bool = False
    """Rounding the float64 value to a narrow dtype is correct rounding: it is exact, or it is one
    of + - * / sqrt, for which rounding twice is harmless at over twice the precision."""
    native: bool = False
    """The value depends on the dtype, so the formula takes NumPy arrays of that dtype."""
    minimum_at: float | None = None
    """Where the derivative crosses zero. Its error is absolute nearby."""
    turns_when_negative: bool = False
    """The derivative crosses zero between any two negative integers. Its error in float64 is
    absolute for a negative operand."""
    domain: Callable[..., Mask] | None = None
    """Takes the operands in float64. The bounds hold where it is true, and nothing else is
    evaluated."""
    absolute: Callable[..., Mask | bool] | None = None
    """Takes the position of the differentiated operand (None for the value), then the operands in
    float64. Where it is true, the error is in ULP of max(|exact|, 1)."""
    searches: Callable[[Sampler], Iterable[ArrayLike]] | None = None
    """Batches of inputs aimed at this function's hard places, with a row for each operand."""
    cost: int = 1
    """Over 1, the formulas run in MPFR alone, as float64 cannot screen them. A search then takes
    this many times fewer samples."""
