"""The twins of the incomplete gamma and beta functions."""

import importlib
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.scipy import special
from jax.scipy.special import gammainc, gammaincc
from jax.typing import ArrayLike

from jax_ops.core import dtypes, tails

__all__ = ["betainc", "gammainc", "gammaincc"]


@jax.custom_jvp
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """`jax.scipy.special.betainc`, with the derivatives in a and b that it lacks."""
    return special.betainc(a, b, x)


def _shape_slope(shape: int, a: Array, b: Array, x: Array) -> Array:
    is_end = (x == 0) | (x == 1)
    x = jnp.where(is_end, 0.5, x)
    logs, total = (jnp.log(x), jnp.log1p(-x)), a + b
    log_beta = special.gammaln(a) + special.gammaln(b) - special.gammaln(total)
    score = logs[shape] + special.digamma(total) - special.digamma((a, b)[shape])
    tail = tails.beta_tail(importlib.import_module("jax_ops.reference"), a, b, x)
    slope = jnp.exp(a * logs[0] + b * logs[1] - log_beta) * tail.integral(tail.score(shape, score))
    return jnp.where(is_end, 0, slope)


def _betainc_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    result: Array = betainc(*operands)
    dtype = dtypes.FLOAT64 if result.dtype == dtypes.FLOAT64 else dtypes.FLOAT32
    a, b, x = jnp.broadcast_arrays(*(jnp.asarray(operand, dtype) for operand in operands))
    total = jnp.zeros_like(x)
    for position, tangent in enumerate(tangents):
        if isinstance(tangent, SymbolicZero):
            continue
        if position < 2:
            slope = _shape_slope(position, a, b, x)
        else:
            slope = jax.jvp(lambda x: special.betainc(a, b, x), [x], [jnp.ones_like(x)])[1]
        total += jnp.asarray(tangent, dtype) * slope
    return result, total.astype(result.dtype)


betainc.defjvp(_betainc_jvp, symbolic_zeros=True)
