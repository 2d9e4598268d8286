"""The twins of `jax_ops.stats`. They import `jax.scipy.stats` on first use, as that is slow."""

import importlib
from types import SimpleNamespace
from typing import Any

from jax import Array


def _distribution(name: str) -> SimpleNamespace:
    def logpmf(*operands: Any, **named: Any) -> Array:
        distribution = importlib.import_module(f"jax.scipy.stats.{name}")
        result: Array = distribution.logpmf(*operands, **named)
        return result

    logpmf.__doc__ = f"`jax.scipy.stats.{name}.logpmf`."
    return SimpleNamespace(logpmf=logpmf)


binom, nbinom, poisson = map(_distribution, ("binom", "nbinom", "poisson"))
