"""The binomial distribution."""

from __future__ import annotations  # So that help() shows the names of aliases.

from jax import Array

from jax_ops.core.views import ArrayOrView
from jax_ops.ops.counts import binom_logpmf
from jax_ops.ops.define import documented_as
from jax_ops.stats._shifting import shifted

__all__ = ["logpmf"]


@documented_as("binom_logpmf")
def logpmf(k: ArrayOrView, n: ArrayOrView, p: ArrayOrView, loc: ArrayOrView = 0) -> Array:
    """log(C(n, k) p^k (1 - p)^(n - k)), which is -inf unless 0 <= k <= n.

    Args:
      k, n: the numbers of successes and trials. Integers are not rounded to the result's dtype.
      p: the chance of a success. Outside [0, 1] it gives NaN.
      loc: subtracted from k. All are arrays, scalars or `View`s, and they broadcast.
    """
    return shifted(binom_logpmf, k, n, p, loc=loc)
