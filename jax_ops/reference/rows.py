"""The twins of the row functions."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

__all__ = ["log_softmax", "logsumexp", "softmax", "standardize", "std", "var", "vector_norm"]

softmax = jax.nn.softmax
log_softmax = jax.nn.log_softmax
logsumexp = jax.nn.logsumexp
standardize = jax.nn.standardize
var = jnp.var
std = jnp.std


def vector_norm(
    x: ArrayLike,
    /,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    live = x if where is None else jnp.where(where, x, 0)
    axes = tuple(axis) if isinstance(axis, Sequence) else axis
    return jnp.linalg.vector_norm(live, axis=axes, keepdims=keepdims)
