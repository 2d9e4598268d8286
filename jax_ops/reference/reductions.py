"""The twins of the reductions."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

sum = jnp.sum
mean = jnp.mean
max = amax = jnp.max
min = amin = jnp.min
cumsum = jnp.cumsum


def segment_sum(data: ArrayLike, segment_ids: ArrayLike, num_segments: int) -> Array:
    data, ids = jnp.asarray(data), jnp.asarray(segment_ids)
    rows = data.reshape(ids.size, *data.shape[ids.ndim :])
    return jax.ops.segment_sum(rows, ids.ravel(), num_segments)
