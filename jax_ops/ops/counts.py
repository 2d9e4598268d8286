"""The log-probabilities of counts, and their parts. `jax_ops.stats` publishes the former."""

from __future__ import annotations  # So that help() shows the names of aliases.

from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jax_ops.core import promotion
from jax_ops.core.registry import SPECIAL, call
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.arithmetic import add, divide, negative, reciprocal, subtract
from jax_ops.ops.define import (
    Derivative,
    Family,
    applied,
    derivative,
    times,
    times_formula,
    times_swapped,
)
from jax_ops.ops.exponential import log, log1p
from jax_ops.ops.logic import logical_and
from jax_ops.ops.predicates import equal, isinf, where
from jax_ops.ops.special import digamma
from jax_ops.primitives import tangent
from jax_ops.primitives.autodiff import cast
from jax_ops.primitives.record import elementwise_op
from jax_ops.reference import stats

__all__ = ["betaln", "xlog1py", "xlogy"]

_family = Family("counts", bound=SPECIAL)


def trigamma(x: Array) -> Array:
    return call("digamma_derivative", x)


def _plain_ratio(x: Array, y: Array) -> Array:
    """x / y in `jax.numpy`, but 0 where x is."""
    return x / jnp.where(x == 0, 1, y)


def _log_curvature(x: Array, y: Array) -> Array:
    """-x / y^2, the second derivative of x log(y) in y: 0 where x is."""
    is_origin = logical_and(equal(x, 0), equal(y, 0))
    return negative(divide(ratio_or_zero(x, y), where(is_origin, 1, y)))


ratio_or_zero: Derivative = derivative(
    "xlogy_derivative_y", lambda x, y: reciprocal(y), _log_curvature, twin=_plain_ratio
)
derivative(
    "xlog1py_derivative_y",
    lambda x, y: reciprocal(add(y, 1)),
    lambda x, y: _log_curvature(x, add(y, 1)),
    twin=lambda x, y: _plain_ratio(x, 1 + y),
)


@_family.op(
    partials=[
        lambda t, result, x, y: tangent.scale(t, elementwise_op("log"), y),
        times("xlogy_derivative_y"),
    ],
    typical=[(-10, 10), (0.01, 100)],
)
def xlogy(x: ArrayOrView, y: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x log(y). Where x is 0 and y is not NaN, it is 0, and so is its derivative in y."""
    return applied("xlogy", x, y, inplace=inplace)


@_family.op(
    partials=[
        lambda t, result, x, y: tangent.scale(t, elementwise_op("log1p"), y),
        times("xlog1py_derivative_y"),
    ],
    typical=[(-10, 10), (-0.9, 10)],
)
def xlog1py(x: ArrayOrView, y: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x log(1 + y). Where x is 0 and y is not NaN, it is 0, and so is its derivative in y."""
    return applied("xlog1py", x, y, inplace=inplace)


betaln_slope = derivative(
    "betaln_derivative_x",
    lambda a, b: subtract(trigamma(a), trigamma(add(a, b))),
    lambda a, b: negative(trigamma(add(a, b))),
)


@_family.op(
    bound=replace(SPECIAL, absolute_below=1.0),
    partials=[times("betaln_derivative_x"), times_swapped("betaln_derivative_x")],
    typical=[(0.1, 100)] * 2,
)
def betaln(a: ArrayOrView, b: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The logarithm of the beta function: gammaln(a) + gammaln(b) - gammaln(a + b).

    It is +inf if an operand is 0, and NaN if one is negative.
    """
    return applied("betaln", a, b, inplace=inplace)


def _in_support(name: str, formula: Callable[..., Array]) -> Callable[..., Array]:
    """A derivative of the log-probability `name`: 0 where that is -inf, and else `formula`."""

    def guarded(*operands: Array) -> Array:
        floats = [cast(x, operands[-1].dtype) for x in operands]
        return where(isinf(call(name, *operands)), 0, formula(*floats))

    return guarded


def _parameter_slope(
    name: str, *curvatures: Callable[..., Array], twin: Callable[..., Array] | None = None
) -> None:
    parent = name.partition("_derivative")[0]
    derivative(name, *(_in_support(parent, curvature) for curvature in curvatures), twin=twin)


def _plain_poisson_slope(k: Array, mu: Array) -> Array:
    is_inside = ((k >= 0) & (k == jnp.round(k))).astype(mu.dtype)
    return _plain_ratio(is_inside * k.astype(mu.dtype), mu) - is_inside


def _plain_binomial_slope(is_inside: Array, successes: Array, failures: Array, p: Array) -> Array:
    successes, failures = (
        jnp.where(is_inside, x, 0).astype(p.dtype) for x in (successes, failures)
    )
    return _plain_ratio(successes, p) - _plain_ratio(failures, 1 - p)


def _binomial_curvature(successes: Array, failures: Array, p: Array) -> Array:
    return add(_log_curvature(successes, p), _log_curvature(failures, subtract(1, p)))


def _log_complement(p: Array) -> Array:
    return log1p(negative(p))


def _log_complement_slope(k: Array, n: Array, p: Array) -> Array:
    return reciprocal(subtract(p, 1))


def _factorial_slope(k: Array) -> Array:
    return digamma(add(k, 1))


_COUNTS = "That holds for counts up to 2^53, and not for a derivative in a count."
# In JAX the operands also meet `loc`, which is a Python 0 by default.
_of_counts = Family(
    "counts",
    bound=replace(SPECIAL, scope=_COUNTS),
    promote=promotion.beside_zero(promotion.inexact),
)

_parameter_slope(
    "poisson_logpmf_derivative_y",
    lambda k, mu: reciprocal(mu),
    _log_curvature,
    twin=_plain_poisson_slope,
)
poisson_logpmf = _of_counts.binary(
    "poisson_logpmf",
    "`stats.poisson.logpmf`, without `loc`.",
    reference=stats.poisson.logpmf,
    partials=[
        times_formula(
            _in_support("poisson_logpmf", lambda k, mu: subtract(log(mu), _factorial_slope(k)))
        ),
        times("poisson_logpmf_derivative_y"),
    ],
    typical=[(0, 100), (0.1, 100)],
    whole=[0],
)


def _binom_slope_in_k(k: Array, n: Array, p: Array) -> Array:
    of_coefficient = subtract(_factorial_slope(subtract(n, k)), _factorial_slope(k))
    return add(of_coefficient, subtract(log(p), _log_complement(p)))


def _binom_slope_in_n(k: Array, n: Array, p: Array) -> Array:
    return subtract(_log_complement(p), betaln_slope(add(subtract(n, k), 1), k))


_parameter_slope(
    "binom_logpmf_derivative_z",
    lambda k, n, p: add(reciprocal(p), reciprocal(subtract(1, p))),
    _log_complement_slope,
    lambda k, n, p: _binomial_curvature(k, subtract(n, k), p),
    twin=lambda k, n, p: _plain_binomial_slope((k >= 0) & (k <= n), k, n - k, p),
)
binom_logpmf = _of_counts.ternary(
    "binom_logpmf",
    "`stats.binom.logpmf`, without `loc`.",
    reference=stats.binom.logpmf,
    partials=[
        times_formula(_in_support("binom_logpmf", _binom_slope_in_k)),
        times_formula(_in_support("binom_logpmf", _binom_slope_in_n)),
        times("binom_logpmf_derivative_z"),
    ],
    typical=[(0, 50), (51, 200), (0.01, 0.99)],
    whole=[0, 1],
)


def _nbinom_slope_in_k(k: Array, n: Array, p: Array) -> Array:
    return add(subtract(digamma(add(n, k)), _factorial_slope(k)), _log_complement(p))


_parameter_slope(
    "nbinom_logpmf_derivative_y",
    lambda k, n, p: trigamma(add(n, k)),
    lambda k, n, p: subtract(trigamma(add(n, k)), trigamma(n)),
    lambda k, n, p: reciprocal(p),
)
_parameter_slope(
    "nbinom_logpmf_derivative_z",
    _log_complement_slope,
    lambda k, n, p: reciprocal(p),
    lambda k, n, p: _binomial_curvature(n, k, p),
    twin=lambda k, n, p: _plain_binomial_slope(k >= 0, n, k, p),
)
nbinom_logpmf = _of_counts.ternary(
    "nbinom_logpmf",
    "`stats.nbinom.logpmf`, without `loc`.",
    reference=stats.nbinom.logpmf,
    bound=replace(
        SPECIAL, scope=f"{_COUNTS} The error of the derivative in n is absolute beside its zero."
    ),
    partials=[
        times_formula(_in_support("nbinom_logpmf", _nbinom_slope_in_k)),
        times("nbinom_logpmf_derivative_y"),
        times("nbinom_logpmf_derivative_z"),
    ],
    typical=[(0, 100), (0.1, 50), (0.01, 0.99)],
    whole=[0],
)
