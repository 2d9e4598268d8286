"""Rules for the samplers that JAX keeps as primitives.

They follow the published methods, and spend their keys as JAX does. So a sample is that of
`jax.jit`, but for rounding.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from jax_ops.fusion.rules.rule import defines

_LEAST_RATE_TO_REJECT = 10


def _draw_until(accepts: Callable[[Any], Array], draw: Callable[[Array], Any], key: Array) -> Any:
    """The first draw that is accepted. `draw` takes a key, and gives the next key and a draw."""
    return lax.while_loop(
        lambda state: ~accepts(state[1]), lambda state: draw(state[0]), draw(key)
    )[1]


def _one_gamma(key: Array, shape: Array, log_space: bool) -> Array:
    """Marsaglia and Tsang (2000). A shape under 1 is drawn as shape + 1, times U^(1 / shape)."""
    dtype = shape.dtype
    d = jnp.where(shape >= 1, shape, shape + 1) - 1 / 3
    c = (1 / 3) / lax.sqrt(d)

    def draw_normal(key: Array) -> Any:
        key, own = random.split(key)
        return key, random.normal(own, (), dtype)

    def draw_candidate(key: Array) -> Any:
        key, for_normal, for_uniform = random.split(key, 3)
        x = _draw_until(lambda x: ~(1 + x * c <= 0), draw_normal, for_normal)
        root = 1 + x * c
        return key, (x * x, root * root * root, random.uniform(for_uniform, (), dtype))

    def accepts(candidate: Any) -> Array:
        """Written so that a NaN is accepted, which ends the loop."""
        square, v, u = candidate
        escapes_squeeze = u >= 1 - 0.0331 * (square * square)
        is_above = lax.log(u) >= 0.5 * square + d * (1 - v + lax.log(v))
        return jnp.logical_not(escapes_squeeze & is_above)

    key, for_boost = random.split(key)
    _, v, _ = _draw_until(accepts, draw_candidate, key)
    if log_space:
        log_u = -random.exponential(for_boost, (), dtype)
        log_boost = jnp.where((shape >= 1) | (log_u == 0), 0, log_u * (1 / shape))
        return jnp.add(lax.log(d) + lax.log(v), log_boost)
    boost = (1 - random.uniform(for_boost, (), dtype)) ** (1 / shape)
    return jnp.multiply(d * v, jnp.where(shape >= 1, 1, boost))


@defines("random_gamma", "out_sharding")
def _gamma(keys: Array, shapes: Array, *, log_space: bool) -> Array:
    """Each element gets a key of its own, split from that of its place in the first axes."""
    count = math.prod(shapes.shape[keys.ndim :])
    pairs = jax.vmap(lambda key: random.split(key, count))(keys.ravel()).ravel(), shapes.ravel()

    def one(pair: tuple[Array, Array]) -> Array:
        return _one_gamma(*pair, log_space)

    # Other generators do not give a key the same bits under `vmap`.
    is_threefry = random.key_impl(keys) == "threefry2x32"
    samples: Array = jax.vmap(one)(pairs) if is_threefry else lax.map(one, pairs)
    return samples.reshape(shapes.shape)


@defines("random_gamma_grad")
def _gamma_grad(shapes: Array, samples: Array) -> Any:
    return lax.random_gamma_grad(*jnp.broadcast_arrays(shapes, samples))


def _poisson_by_arrivals(key: Array, rates: Array, dtype: Any) -> Array:
    """Knuth's method: count the exponential gaps that fit. A rate of 0 gives -1."""

    def step(state: Any) -> Any:
        key, counts, log_product = state
        key, own = random.split(key)
        counts = counts + (log_product > -rates).astype(dtype)
        return key, counts, log_product + lax.log(random.uniform(own, rates.shape, rates.dtype))

    start = key, jnp.zeros_like(rates, dtype), jnp.zeros_like(rates)
    counts: Array = lax.while_loop(lambda state: (state[2] > -rates).any(), step, start)[1]
    return counts - 1


def _poisson_by_rejection(key: Array, rates: Array) -> Array:
    """Hörmann's transformed rejection with squeeze (1993), with the constants of that paper."""
    b = 0.931 + 2.53 * lax.sqrt(rates)
    a = -0.059 + 0.02483 * b
    inverse_alpha, squeeze = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2)

    def step(state: Any) -> Any:
        key, counts = state
        key, *own = random.split(key, 3)
        u, v = (random.uniform(one, rates.shape, rates.dtype) for one in own)
        u = u - 0.5
        margin = 0.5 - lax.abs(u)
        k = lax.floor((2 * a / margin + b) * u + rates + 0.43)
        log_hat = lax.log(v * inverse_alpha / (a / (margin * margin) + b))
        log_mass = -rates + k * lax.log(rates) - lax.lgamma(k + 1)
        is_outside = (k < 0) | ((margin < 0.013) & (v > margin))
        is_accepted = ((margin >= 0.07) & (v <= squeeze)) | (~is_outside & (log_hat <= log_mass))
        return key, jnp.where(is_accepted & (counts < 0), k, counts)

    start = key, jnp.full_like(rates, -1)
    counts: Array = lax.while_loop(lambda state: (state[1] < 0).any(), step, start)[1]
    return counts


@defines("random_poisson", "out_sharding")
def _poisson(keys: Array, rates: Array, *, dtype: Any) -> Array:
    """A rate that is negative or not finite gives -1."""

    def with_one_key(key: Array, rates: Array) -> Array:
        is_small = rates < _LEAST_RATE_TO_REJECT
        is_large = ~is_small & jnp.isfinite(rates)
        few = _poisson_by_arrivals(key, jnp.where(is_small, rates, 0), dtype)
        many = _poisson_by_rejection(key, jnp.where(is_large, rates, np.float32(1e5)))
        return jnp.where(rates == 0, 0, jnp.where(is_large, many.astype(dtype), few))

    function: Any = with_one_key
    for _ in keys.shape:
        function = jax.vmap(function)
    counts: Array = function(keys, rates)
    return counts
