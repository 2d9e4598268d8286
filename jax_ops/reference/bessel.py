"""The twins of the scaled Bessel functions of orders 0 and 1."""

from jax import Array, lax
from jax.typing import ArrayLike

from jax_ops.reference.elementwise import inexact

__all__ = ["i0e", "i1e"]


def i0e(x: ArrayLike) -> Array:
    return lax.bessel_i0e(*inexact(x))


def i1e(x: ArrayLike) -> Array:
    return lax.bessel_i1e(*inexact(x))
