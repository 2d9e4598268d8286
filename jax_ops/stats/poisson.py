"""The Poisson distribution."""

from __future__ import annotations  # So that help() shows the names of aliases.

from jax import Array

from jax_ops.core.views import ArrayOrView
from jax_ops.ops.counts import poisson_logpmf
from jax_ops.ops.define import documented_as
from jax_ops.stats._shifting import shifted

__all__ = ["logpmf"]


@documented_as("poisson_logpmf")
def logpmf(k: ArrayOrView, mu: ArrayOrView, loc: ArrayOrView = 0) -> Array:
    """log(mu^k exp(-mu) / k!), which is -inf unless k is a whole number, 0 or more.

    Args:
      k: the count. An integer is not rounded to the dtype of the result.
      mu: the rate. A negative one gives NaN.
      loc: subtracted from k. All are arrays, scalars or `View`s, and they broadcast.
    """
    return shifted(poisson_logpmf, k, mu, loc=loc)
