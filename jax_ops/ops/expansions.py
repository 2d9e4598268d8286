"""Series for second derivatives, where their closed forms cancel.

They are sums and products in our ops, so the higher derivatives that JAX makes of them do not
cancel either.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jax import Array

from jax_ops.core import dtypes
from jax_ops.ops.arithmetic import fma
from jax_ops.ops.predicates import where

Formula = Callable[[Array], Array]

TERMS = 9


class Threshold(NamedTuple):
    """From where a series of `TERMS` terms is exact to the last place."""

    float32: float
    float64: float

    def of(self, x: Array) -> float:
        return self.float64 if x.dtype == dtypes.FLOAT64 else self.float32


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Their degrees rise from 0."""
    total = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = fma(total, x, coefficient)
    return total


def either(condition: Array, x: Array, border: float, yes: Formula, no: Formula) -> Array:
    """`yes(x)` or `no(x)`. The other sees `border`, so that it puts no NaN in a gradient."""
    return where(condition, yes(where(condition, x, border)), no(where(condition, border, x)))
