"""The twins of `polygamma` and `zeta`."""

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special
from jax.typing import ArrayLike

from jax_ops.reference.elementwise import broadcast_inexact, inexact

__all__ = ["polygamma", "zeta"]


def polygamma(n: ArrayLike, x: ArrayLike) -> Array:
    """XLA's is wrong far below zero, so a negative x is reflected, by way of its fraction."""
    n, x = broadcast_inexact(n, x)
    reflected = (x < 0) & (x != jnp.floor(x))
    fraction = jnp.where(reflected, x - jnp.floor(x), 0.5)
    direct = lax.polygamma(n, jnp.where(reflected, 1 - x, x))
    mirrored = direct - lax.polygamma(n, 1 - fraction)
    signed = jnp.where(lax.rem(n, lax.full_like(n, 2)) == 0, mirrored, -mirrored)
    return jnp.where(reflected, lax.polygamma(n, fraction) + signed, direct)


def zeta(x: ArrayLike, q: ArrayLike) -> Array:
    x, q = inexact(x, q)
    # Under differentiation, some versions of JAX continue the function below x = 1.
    return special.zeta(x, q) * jnp.where(x < 1, jnp.nan, 1.0)


def zeta_derivative_y(x: Array, q: Array) -> Array:
    """The derivative in q. JAX's own rule fails on weakly typed operands in some versions."""
    x, q = jnp.broadcast_arrays(x, q)
    return jnp.where(x < 1, jnp.nan, -x * lax.zeta(x + 1, q))
