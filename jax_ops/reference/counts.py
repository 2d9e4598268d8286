"""The twins of the parts of log-probabilities. Those of whole ones are in `stats`."""

from jax.scipy.special import betaln, xlog1py, xlogy

__all__ = ["betaln", "xlog1py", "xlogy"]
