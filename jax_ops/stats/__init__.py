"""Log-probabilities that stay accurate for large counts, named as in `jax.scipy.stats`."""

from jax_ops.stats import binom, nbinom, poisson

__all__ = ["binom", "nbinom", "poisson"]
