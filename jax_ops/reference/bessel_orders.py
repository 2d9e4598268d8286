"""The twins of `ive` and `kve`. JAX has neither, so both come from an integral for K."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from jax_ops.core import dtypes
from jax_ops.reference.elementwise import broadcast_inexact

__all__ = ["ive", "kve"]

_Function = Callable[[Array, Array], Array]

_NEGLIGIBLE = 40.0  # An integrand this far below its peak, in its logarithm.
_FRACTION_TERMS = 60
_MOST_NODES = 12_000  # Only an x of zero, whose result is a limit, would ask for more.


def _log_kve(v: Array, x: Array) -> Array:
    """For v >= 0 and x > 0: the trapezoidal rule for the integral of exp(v t + x - x cosh t) / 2.

    The nodes are measured from the integrand's peak.
    """
    larger = jnp.maximum(v, x)  # `jnp.hypot` would lose a weak type.
    radius = larger * jnp.sqrt(1 + jnp.square(jnp.minimum(v, x) / larger))
    gap = x / jnp.sqrt(radius + v)  # The root of radius - v.
    reach = math.sqrt(_NEGLIGIBLE / 2)
    right = 2 * jnp.arcsinh(reach / jnp.sqrt(radius))
    left = jnp.minimum(2 * jnp.arcsinh(reach / gap), _NEGLIGIBLE / v + 2 * reach / jnp.sqrt(v))
    step = jnp.minimum(0.2, 0.5 / jnp.sqrt(radius))
    count = (left + right) / step
    count = jnp.where(count < _MOST_NODES, count, 0)

    def add_node(state: tuple[Array, Array]) -> tuple[Array, Array]:
        k, total = state
        t = k * step - left
        drop = 2 * jnp.square(gap * jnp.sinh(t / 2)) + v * (jnp.expm1(t) - t)
        return k + 1, total + jnp.where(k < count, jnp.exp(-drop), 0)

    zeros = jnp.zeros_like(radius)
    _, total = lax.while_loop(lambda state: jnp.any(state[0] < count), add_node, (zeros, zeros))
    return v * (jnp.arcsinh(v / x) - v / (radius + x)) + jnp.log(total * step / 2)


def _ratio_of_i(v: Array, x: Array) -> Array:
    """I_(v + 1) / I_v, by Perron's continued fraction."""

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        k, rest = state
        return k - 1, (2 * v + 2 * k + 1) / ((2 * v + 2 + k - rest) / x + 2)

    start = jnp.full_like(v + x, _FRACTION_TERMS), jnp.zeros_like(v + x)
    _, rest = lax.fori_loop(0, _FRACTION_TERMS, lambda _, state: step(state), start)
    return jnp.asarray(x / (2 * v + 2 + x - rest))


def _with_limits(v: Array, x: Array, regular: Array, at_zero: ArrayLike) -> Array:
    result = jnp.where(x == 0, at_zero, jnp.where(x == jnp.inf, 0, regular))
    return jnp.where(jnp.isfinite(v) & (x >= 0), result, jnp.nan)


def _kve(v: Array, x: Array) -> Array:
    return _with_limits(v, x, jnp.exp(_log_kve(jnp.abs(v), x)), jnp.inf)


def _ive(v: Array, x: Array) -> Array:
    """By the Wronskian of I and K; a negative order adds a multiple of K."""
    a = jnp.abs(v)
    log_k = _log_kve(a, x)
    log_sum = jnp.logaddexp(_log_kve(a + 1, x), log_k + jnp.log(_ratio_of_i(a, x)))
    whole = jnp.rint(a)
    weight = 2 / math.pi * jnp.sin(math.pi * (a - whole)) * (1 - 2 * (whole % 2))
    reflected = (v < 0) & (a != whole)
    regular = jnp.exp(-log_sum - jnp.log(x))
    regular += jnp.where(reflected, weight * jnp.exp(log_k - 2 * x), 0)
    return _with_limits(v, x, regular, jnp.where(reflected, weight * jnp.inf, 1 - jnp.sign(a)))


def _differentiable(name: str, function: _Function, sign: int) -> _Function:
    """The derivative in x is sign / 2 times the second difference in v."""
    wrapped = jax.custom_jvp(function)

    @functools.partial(wrapped.defjvp, symbolic_zeros=True)
    def _(operands: Sequence[Array], tangents: Sequence[Any]) -> tuple[Array, Array]:
        if not isinstance(tangents[0], SymbolicZero):
            raise NotImplementedError(f"jax_ops.reference.{name}: it has no derivative in v")
        v, x = operands
        below, value, above = wrapped(jnp.stack([v - 1, v, v + 1]), jnp.stack([x] * 3))
        return value, sign * ((below + above) / 2 - value) * tangents[1]

    return wrapped


def _in_float32_at_least(function: _Function, v: ArrayLike, x: ArrayLike) -> Array:
    v, x = broadcast_inexact(v, x)
    if x.dtype not in dtypes.NARROW:
        return function(v, x)
    return function(v.astype(dtypes.FLOAT32), x.astype(dtypes.FLOAT32)).astype(x.dtype)


_differentiable_ive = jax.jit(_differentiable("ive", _ive, 1))
_differentiable_kve = jax.jit(_differentiable("kve", _kve, -1))


def ive(v: ArrayLike, x: ArrayLike) -> Array:
    return _in_float32_at_least(_differentiable_ive, v, x)


def kve(v: ArrayLike, x: ArrayLike) -> Array:
    return _in_float32_at_least(_differentiable_kve, v, x)


def derivative_of_order(function: _Function, sign: int, v: Array, x: Array, m: Array) -> Array:
    """The twin of the kernels of higher derivatives: m second differences in v, as one sum."""
    v, x, m = jnp.broadcast_arrays(v, x, m)

    def add_term(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        k, weight, total = state
        term = jnp.where(k <= 2 * m, weight * function(v + (k - m), x), 0)
        return k + 1, weight * (k - 2 * m) / (k + 1), total + term

    start = jnp.zeros_like(m), (sign / 2) ** m, jnp.zeros_like(x)
    return lax.while_loop(lambda state: jnp.any(state[0] <= 2 * m), add_term, start)[2]
