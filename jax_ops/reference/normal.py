"""The twins of the normal distribution's functions."""

import importlib

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jax_ops.core import dtypes
from jax_ops.reference.elementwise import inexact

__all__ = ["erfcx", "log_ndtr", "ndtr", "ndtri"]


def _from_jax(name: str, x: ArrayLike) -> Array:
    """`jax.scipy.special` is slow to import, and takes no narrow floats."""
    (array,) = inexact(x)
    function = getattr(importlib.import_module("jax.scipy.special"), name)
    if array.dtype in dtypes.NARROW:
        result: Array = function(array.astype(dtypes.FLOAT32)).astype(array.dtype)
    else:
        result = function(array)
    # An update takes the type of the array that it goes into, and a cast cannot make one weak.
    return jnp.zeros_like(array).at[...].set(result) if array.weak_type else result


def erfcx(x: ArrayLike) -> Array:
    return _from_jax("erfcx", x)


def ndtr(x: ArrayLike) -> Array:
    return _from_jax("ndtr", x)


def log_ndtr(x: ArrayLike) -> Array:
    return _from_jax("log_ndtr", x)


def ndtri(x: ArrayLike) -> Array:
    return _from_jax("ndtri", x)
