"""Derivatives of the incomplete gamma and beta functions in their shapes, of any order.

Such a derivative is the integral of the density's derivative over a tail. Here that is a fixed sum,
which JAX can differentiate again. It gives our ops their second derivatives, and the twin of
`betainc` its first. Each function takes `m`, which has our ops or their twins as attributes.

The variable of integration is log(t) for a gamma distribution and log(t / (1 - t)) for a beta, in
which the density has no poles. The smaller tail is taken, so little cancels.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array, lax

_NODES = 64  # In each of the two pieces of a tail.
_FIRST, _LAST = -3.2, 3.9  # The double-exponential rules have negligible weight beyond these.


@dataclass(frozen=True)
class Tail:
    """Points t of the tail that ends at x. Each array has them along an extra last axis."""

    m: Any
    weights: Array  # They include the density's ratio to that at x, and a sign for the upper tail.
    shifts: tuple[Array, ...]  # log(t / x), and for a beta distribution log((1 - t) / (1 - x)).

    def score(self, shape: int, at_x: Array) -> Array:
        """The derivative of the log-density in a shape at each t, given its value at x."""
        score: Array = self.m.add(at_x[..., None], self.shifts[shape])
        return score

    def integral(self, factors: Array) -> Array:
        """Of the density times `factors` up to x, divided by the density at x.

        The integral of that product over the whole line must be 0, as that of a derivative is.
        """
        total: Array = self.m.sum(self.m.multiply(self.weights, factors), axis=-1)
        return total


def gamma_tail(m: Any, a: Array, x: Array) -> Tail:
    """For operands of one shape, and 0 < x < inf."""
    a, x = a[..., None], x[..., None]
    fixed_a, fixed_x = lax.stop_gradient((a, x))
    is_lower = m.less(m.gammainc(fixed_a, fixed_x), 0.5)
    flat = m.where(is_lower, 0.0, m.maximum(m.negative(m.log(fixed_x)), 0.0))
    steepness = m.maximum(m.add(m.abs(m.subtract(fixed_a, fixed_x)), m.sqrt(fixed_x)), 1.0)
    distance, weights = _nodes(m, flat, steepness, m.where(is_lower, fixed_a, steepness))
    # The upper tail has vanished long before this limit, which keeps t finite.
    shift = m.where(is_lower, m.negative(distance), m.minimum(distance, m.add(flat, 8.0)))
    near = m.multiply(x, m.expm1(m.minimum(shift, 1.0)))
    rise = m.where(m.less(shift, 1.0), near, m.subtract(m.exp(m.add(m.log(x), shift)), x))
    return _tail(m, is_lower, weights, m.fma(a, shift, m.negative(rise)), shift)


def beta_tail(m: Any, a: Array, b: Array, x: Array) -> Tail:
    """For operands of one shape, and 0 < x < 1."""
    a, b, x = a[..., None], b[..., None], x[..., None]
    y, log_x, log_y = m.subtract(1.0, x), m.log(x), m.log1p(m.negative(x))
    is_lower = m.less(m.betainc(*lax.stop_gradient((a, b, x))), 0.5)
    direction = m.where(is_lower, m.negative(lax.full_like(x, 1)), 1.0)
    decay, total = m.where(is_lower, a, b), m.add(a, b)
    flat = m.maximum(m.fma(direction, m.subtract(log_y, log_x), m.negative(m.log1p(decay))), 0.0)
    slope = m.subtract(m.multiply(a, y), m.multiply(b, x))
    steepness = m.add(m.abs(slope), m.sqrt(m.multiply(total, m.multiply(x, y))))
    distance, weights = _nodes(m, *lax.stop_gradient((flat, steepness, decay)))

    def fall(other: Array, log_other: Array, log_own: Array, step: Array) -> Array:
        """-log(own + other exp(step)), where own + other = 1."""
        near = m.log1p(m.multiply(other, m.expm1(m.clip(step, -1.0, 1.0))))
        far = m.logaddexp(log_own, m.add(log_other, step))
        fallen: Array = m.negative(m.where(m.less(m.abs(step), 1.0), near, far))
        return fallen

    step = m.multiply(direction, distance)
    of_a, of_b = fall(y, log_y, log_x, m.negative(step)), fall(x, log_x, log_y, step)
    return _tail(m, is_lower, weights, m.fma(a, of_a, m.multiply(b, of_b)), of_a, of_b)


def _tail(m: Any, is_lower: Array, weights: Array, log_ratio: Array, *shifts: Array) -> Tail:
    signed = m.where(is_lower, weights, m.negative(weights))
    return Tail(m, m.multiply(signed, m.exp(log_ratio)), shifts)


def _nodes(m: Any, flat: Array, steepness: Array, decay: Array) -> tuple[Array, Array]:
    """Distances into a tail, and their weights: two double-exponential rules, end to end.

    The density changes slowly for the distance `flat`. Then it falls within about 1 / `steepness`,
    and far out it falls at the rate `decay`.
    """
    index = np.arange(2 * _NODES, dtype=flat.dtype).reshape(*[1] * (flat.ndim - 1), -1)
    is_flat, index = index < _NODES, index % _NODES

    step = -2 * _FIRST / (_NODES - 1)
    tau = m.fma(index, step, _FIRST)
    logit = m.multiply(m.sinh(tau), math.pi)
    share = m.sigmoid(logit)
    slope = m.multiply(m.multiply(share, m.sigmoid(m.negative(logit))), m.cosh(tau))
    first = m.multiply(flat, share), m.multiply(flat, m.multiply(slope, math.pi * step))

    rate = m.maximum(steepness, 1.0)
    reach = m.add(m.log(m.maximum(m.divide(rate, decay), 1.0)), _LAST - _FIRST)
    step = m.divide(reach, _NODES - 1)
    tau = m.fma(index, step, _FIRST)
    squeeze = m.exp(m.negative(tau))
    beyond = m.divide(m.exp(m.subtract(tau, squeeze)), rate)
    second = m.add(flat, beyond), m.multiply(m.multiply(beyond, step), m.add(squeeze, 1.0))
    return m.where(is_flat, first[0], second[0]), m.where(is_flat, first[1], second[1])
