"""The regularized incomplete gamma and beta functions.

A derivative in x is a density. A second derivative in the shapes is an integral over a tail, of the
density times (score^2 + the score's derivative), where a score is a derivative of the log-density.
"""

from __future__ import annotations  # So that help() shows the names of aliases.

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from jax_ops.core import tails, views
from jax_ops.core.registry import SPECIAL, call
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.arithmetic import add, fma, negative, subtract
from jax_ops.ops.counts import betaln_slope, ratio_or_zero, trigamma
from jax_ops.ops.define import Derivative, Family, applied, derivative, multiply_all, times
from jax_ops.ops.exponential import log, log1p
from jax_ops.ops.logic import logical_and, logical_or
from jax_ops.ops.predicates import equal, greater, where
from jax_ops.ops.special import digamma

__all__ = ["betainc", "gammainc", "gammaincc"]

_family = Family("incomplete", bound=replace(SPECIAL, scope="That holds for shapes up to 10^7."))


class _OurOps:
    def __getattr__(self, name: str) -> Callable[..., Array]:
        return functools.partial(call, name)


def _inside(end: float, formula: Callable[..., Array]) -> Callable[..., Array]:
    """`formula` of arrays of one shape, but 0 where the last operand, x, is 0 or `end`."""

    @jax.jit  # It is long, and each higher derivative asks for it several times.
    def guarded(*arrays: Array) -> Array:
        *shapes, x = jnp.broadcast_arrays(*arrays)
        is_end = logical_or(equal(x, 0), equal(x, end))
        return where(is_end, 0, formula(*shapes, where(is_end, 0.5, x)))

    return lambda *operands: guarded(*map(views.materialize, operands))


def _power_slope(a: Array, x: Array, density: Array, lowered: Callable[[Array], Array]) -> Array:
    """(a - 1) / x times a density that has the factor x^(a - 1).

    At x = 0 that is 0 times infinity, so `lowered` gives it there, from a density with a - 1 for a.
    """
    exponent = subtract(a, 1)
    is_limit = logical_and(equal(x, 0), greater(exponent, 0))
    ordinary = multiply_all(density, ratio_or_zero(exponent, where(is_limit, 1, x)))
    return where(is_limit, lowered(where(is_limit, exponent, 1)), ordinary)


def _gamma_score(a: Array, x: Array) -> Array:
    return subtract(log(x), digamma(a))


def _gamma_shape_curvature(a: Array, x: Array) -> Array:
    tail = tails.gamma_tail(_OurOps(), a, x)
    score = tail.score(0, _gamma_score(a, x))
    integral = tail.integral(fma(score, score, negative(trigamma(a))[..., None]))
    return multiply_all(_gamma_density(a, x), x, integral)


def _gamma_density_slope(a: Array, x: Array) -> Array:
    density = _gamma_density(a, x)
    return subtract(_power_slope(a, x, density, lambda a: _gamma_density(a, x)), density)


def _negated(formula: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: negative(formula(*operands))


_gamma_aa = _inside(math.inf, _gamma_shape_curvature)
_gamma_ax = _inside(math.inf, lambda a, x: multiply_all(_gamma_density(a, x), _gamma_score(a, x)))

derivative("gammainc_derivative_x", _gamma_aa, _gamma_ax)
_gamma_density: Derivative = derivative("gammainc_derivative_y", _gamma_ax, _gamma_density_slope)
derivative("gammaincc_derivative_x", _negated(_gamma_aa), _negated(_gamma_ax))
derivative("gammaincc_derivative_y", _negated(_gamma_ax), _negated(_gamma_density_slope))

_GAMMA_TYPICAL = [(0.1, 50), (0.01, 60)]


@_family.op(
    partials=[times("gammainc_derivative_x"), times("gammainc_derivative_y")],
    typical=_GAMMA_TYPICAL,
)
def gammainc(a: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The regularized lower incomplete gamma function: the gamma distribution's CDF.

    It is the integral of t^(a - 1) exp(-t) / gamma(a) from 0 to x, and is differentiable in both
    operands. It is NaN if one is negative, or if both are 0 or infinite.
    """
    return applied("gammainc", a, x, inplace=inplace)


@_family.op(
    partials=[times("gammaincc_derivative_x"), times("gammaincc_derivative_y")],
    typical=_GAMMA_TYPICAL,
)
def gammaincc(a: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 - gammainc(a, x), accurate where that is tiny."""
    return applied("gammaincc", a, x, inplace=inplace)


def _beta_score(shape: int, a: Array, b: Array, x: Array) -> Array:
    """In a if `shape` is 0, and in b if it is 1."""
    if shape == 0:
        return subtract(log(x), betaln_slope(a, b))
    return subtract(log1p(negative(x)), betaln_slope(b, a))


def _beta_shape_curvature(first: int, second: int, a: Array, b: Array, x: Array) -> Array:
    tail = tails.beta_tail(_OurOps(), a, b, x)
    scores = [tail.score(shape, _beta_score(shape, a, b, x)) for shape in (first, second)]
    score_slope = trigamma(add(a, b))
    if first == second:
        score_slope = subtract(score_slope, trigamma((a, b)[first]))
    integral = tail.integral(fma(scores[0], scores[1], score_slope[..., None]))
    return multiply_all(_beta_density(a, b, x), x, subtract(1, x), integral)


def _beta_mixed_curvature(shape: int, a: Array, b: Array, x: Array) -> Array:
    return multiply_all(_beta_density(a, b, x), _beta_score(shape, a, b, x))


def _beta_density_slope(a: Array, b: Array, x: Array) -> Array:
    density, y = _beta_density(a, b, x), subtract(1, x)
    rising = _power_slope(a, x, density, lambda a: multiply_all(add(a, b), _beta_density(a, b, x)))
    falling = _power_slope(b, y, density, lambda b: multiply_all(add(a, b), _beta_density(a, b, x)))
    return subtract(rising, falling)


_beta_aa, _beta_ab, _beta_bb = (
    _inside(1, functools.partial(_beta_shape_curvature, *shapes))
    for shapes in ((0, 0), (0, 1), (1, 1))
)
_beta_ax, _beta_bx = (_inside(1, functools.partial(_beta_mixed_curvature, k)) for k in (0, 1))

derivative("betainc_derivative_x", _beta_aa, _beta_ab, _beta_ax)
derivative("betainc_derivative_y", _beta_ab, _beta_bb, _beta_bx)
_beta_density: Derivative = derivative(
    "betainc_derivative_z", _beta_ax, _beta_bx, _beta_density_slope
)


@_family.op(
    partials=[times(f"betainc_derivative_{operand}") for operand in "xyz"],
    typical=[(0.1, 50), (0.1, 50), (0.01, 0.99)],
)
def betainc(a: ArrayOrView, b: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The regularized incomplete beta function: the beta distribution's CDF.

    It is the integral of t^(a - 1) (1 - t)^(b - 1) / B(a, b) from 0 to x, and is differentiable in
    all three operands. It is NaN if a or b is negative, if both are 0, or if x is outside [0, 1].
    """
    return applied("betainc", a, b, x, inplace=inplace)
