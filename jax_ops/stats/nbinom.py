"""The negative binomial distribution."""

from __future__ import annotations  # So that help() shows the names of aliases.

from jax import Array

from jax_ops.core.views import ArrayOrView
from jax_ops.ops.counts import nbinom_logpmf
from jax_ops.ops.define import documented_as
from jax_ops.stats._shifting import shifted

__all__ = ["logpmf"]


@documented_as("nbinom_logpmf")
def logpmf(k: ArrayOrView, n: ArrayOrView, p: ArrayOrView, loc: ArrayOrView = 0) -> Array:
    """log(C(k + n - 1, k) p^n (1 - p)^k), which is -inf for a negative k.

    Args:
      k: the number of failures. An integer is not rounded to the dtype of the result.
      n: the number of successes, which must be positive but need not be whole.
      p: the chance of a success. Outside [0, 1] it gives NaN.
      loc: subtracted from k. All are arrays, scalars or `View`s, and they broadcast.
    """
    return shifted(nbinom_logpmf, k, n, p, loc=loc)
