"""`polygamma` and `zeta`."""

from __future__ import annotations  # So that help() shows the names of aliases.

import dataclasses
import functools
import math
from fractions import Fraction
from typing import Any, cast

import numpy as np
from jax import Array
from numpy.typing import NDArray

from jax_ops.core import views
from jax_ops.core.registry import SPECIAL, call
from jax_ops.core.views import ArrayOrView, Operand
from jax_ops.native.kernels import WIDER
from jax_ops.ops.arithmetic import add, divide, negative, reciprocal, subtract
from jax_ops.ops.define import Derivative, Family, applied, derivative, multiply_all, times
from jax_ops.ops.exponential import log
from jax_ops.ops.power import pow
from jax_ops.ops.predicates import greater_equal, where
from jax_ops.primitives import autodiff
from jax_ops.primitives.record import NoDerivative
from jax_ops.reference.zeta import zeta_derivative_y

__all__ = ["polygamma", "zeta"]


_family = Family("zeta")
_IN_ORDER = NoDerivative("polygamma", "the order n")

_polygamma_slope: Derivative = derivative(
    "polygamma_derivative_y",
    _IN_ORDER,
    # A negative order must not become a valid one.
    lambda n, x: _polygamma_slope(where(greater_equal(n, 0), add(n, 1), n), x),
)


@_family.op(
    bound=dataclasses.replace(
        SPECIAL, scope="For a negative x, errors are in ULP of max(|exact|, 1)."
    ),
    typical=[(1, 7), (0.1, 30)],
    whole=[0],
    partials=[_IN_ORDER, times("polygamma_derivative_y")],
)
def polygamma(n: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The nth derivative of `digamma` at x. It is NaN unless n is whole and not negative.

    At 0 it is infinite, and the sign of the zero tells the side. At a negative integer it is
    +inf for an odd n, and NaN for an even one. Differentiating in n raises an error.
    """
    return applied("polygamma", n, x, inplace=inplace)


# The derivative in x sums this many terms, and then corrects an integral by central differences
# that reach this far. What is left out is about 2^-48 of the sum.
_TERMS, _REACH = 20, 8


@functools.cache
def _gauss_weights() -> NDArray[np.float64]:
    """By Gauss's summation formula, the sum of f(k) over k >= 0 is that of weight[k] f(k), plus the
    integral of f from _TERMS on. Unlike Euler and Maclaurin's, it needs no derivatives of f."""
    weights: Any = np.array([1] * _TERMS + [Fraction(1, 2)] + [0] * _REACH)
    stencil: Any = np.array([Fraction(-1, 2), 0, Fraction(1, 2)])
    product: Any = np.array([Fraction(1)])  # (t + i - 1) ... (t - i), by rising powers of t.
    for i in range(1, _REACH + 1):
        product = np.convolve(product, np.array([i * (1 - i), -1, 1], object))
        integral = sum(c / (power + 1) for power, c in enumerate(product))
        weights[_TERMS - i : _TERMS + i + 1] += stencil * (integral / math.factorial(2 * i))
        stencil = np.convolve(stencil, np.array([1, -2, 1], object))
    return np.asarray(weights, np.float64)


def _slope_in_x(x: Operand, q: Operand) -> Array:
    """The sum of -ln(q + k) (q + k)^-x, as a formula that can be differentiated again."""
    rank, dtype = max(x.ndim, q.ndim), x.dtype
    weights = _gauss_weights().astype(dtype).reshape((-1,) + (1,) * rank)
    steps = np.arange(len(weights), dtype=dtype).reshape(weights.shape)
    each_x, each_q = (views.view(a)[(None,) * (rank + 1 - a.ndim)] for a in (x, q))
    points = add(each_q, steps)
    head = call("sum", multiply_all(weights, log(points), pow(points, negative(each_x))), 0)
    start, excess = add(q, _TERMS), subtract(x, 1)
    integral = divide(pow(start, negative(excess)), excess)
    total = add(head, multiply_all(integral, add(log(start), reciprocal(excess))))
    return multiply_all(total, where(greater_equal(x, 1), -1.0, math.nan))


def _times_slope_in_x(t: Operand, result: Array, x: Operand, q: Operand) -> Array:
    working = WIDER.get(t.dtype, t.dtype)
    wide_t, wide_x, wide_q = (autodiff.cast(a, working) for a in (t, x, q))
    return cast(Array, autodiff.cast(multiply_all(wide_t, _slope_in_x(wide_x, wide_q)), t.dtype))


def _next(x: Operand) -> Array:
    """x + 1, or x itself where that is outside the domain, so that NaN stays NaN."""
    return where(greater_equal(x, 1), add(x, 1), x)


def _mixed_curvature(x: Operand, q: Operand) -> Array:
    return negative(add(call("zeta", _next(x), q), multiply_all(x, _slope_in_x(_next(x), q))))


_zeta_slope: Derivative = derivative(
    "zeta_derivative_y",
    _mixed_curvature,
    lambda x, q: multiply_all(negative(x), _zeta_slope(_next(x), q)),
    twin=zeta_derivative_y,
)


@_family.op(
    bound=dataclasses.replace(
        SPECIAL,
        scope="For a negative q, errors are in ULP of max(|exact|, 1). "
        "The derivative in x has no bound, and needs q > 0.",
    ),
    typical=[(1.1, 10), (0.1, 30)],
    partials=[_times_slope_in_x, times("zeta_derivative_y")],
)
def zeta(x: ArrayOrView, q: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The Hurwitz zeta function: the sum of (q + k)^-x over k = 0, 1, 2, ...

    It is +inf for x = 1, and NaN for x < 1. A negative q needs a whole x. At q = 0 it is
    infinite; at a negative integer, +inf for an even x and NaN for an odd one.
    """
    return applied("zeta", x, q, inplace=inplace)
