"""Exponentials and logarithms."""

import math
from dataclasses import replace

from jax import Array

from jax_ops.core import promotion
from jax_ops.core.registry import UNARY, Bound
from jax_ops.ops.arithmetic import divide, multiply, negative, square
from jax_ops.ops.define import Derivative, Family, derivative, multiply_all, times, times_swapped

__all__ = ["exp", "exp2", "exp10", "expm1", "log", "log1p", "log2", "log10", "logaddexp"]


_family = Family("exponential", bound=UNARY)
_logarithm = Family("exponential", bound=UNARY, typical=[(0.01, 100)])

exp = _family.unary("exp", "e to the power x.", partials=[lambda t, result, x: multiply(t, result)])

_exp2_derivative: Derivative = derivative(
    "exp2_derivative", lambda x: multiply_all(_exp2_derivative(x), math.log(2))
)
exp2 = _family.unary("exp2", "2 to the power x.", partials=[times("exp2_derivative")])

_exp10_derivative: Derivative = derivative(
    "exp10_derivative", lambda x: multiply_all(_exp10_derivative(x), math.log(10))
)
exp10 = _family.unary("exp10", "10 to the power x.", partials=[times("exp10_derivative")])

expm1 = _family.unary(
    "expm1",
    "exp(x) - 1, accurate near 0.",
    bound=replace(UNARY, complex_in_norm=True),
    partials=[times("exp")],
)

_log_derivative: Derivative = derivative(
    "log_derivative", lambda x: negative(square(_log_derivative(x)))
)
log = _logarithm.unary("log", "The natural logarithm of x.", partials=[times("log_derivative")])

_log2_derivative: Derivative = derivative(
    "log2_derivative", lambda x: negative(divide(_log2_derivative(x), x))
)
log2 = _logarithm.unary("log2", "The base-2 logarithm of x.", partials=[times("log2_derivative")])

_log10_derivative: Derivative = derivative(
    "log10_derivative", lambda x: negative(divide(_log10_derivative(x), x))
)
log10 = _logarithm.unary(
    "log10",
    "The base-10 logarithm of x.",
    promote=promotion.strong(promotion.inexact),
    partials=[times("log10_derivative")],
)

_log1p_derivative: Derivative = derivative(
    "log1p_derivative", lambda x: negative(square(_log1p_derivative(x)))
)
log1p = _logarithm.unary(
    "log1p",
    "log(1 + x), accurate near 0.",
    partials=[times("log1p_derivative")],
    typical=[(-0.9, 10)],
)


def _logaddexp_curvature(x: Array, y: Array) -> Array:
    return multiply_all(_logaddexp_derivative_x(x, y), _logaddexp_derivative_x(y, x))


_logaddexp_derivative_x: Derivative = derivative(
    "logaddexp_derivative_x",
    _logaddexp_curvature,
    lambda x, y: negative(_logaddexp_curvature(x, y)),
)
logaddexp = _family.binary(
    "logaddexp",
    "log(exp(x) + exp(y)), with no overflow.",
    bound=Bound(1.0, 2.0, absolute_below=0.125),
    partials=[times("logaddexp_derivative_x"), times_swapped("logaddexp_derivative_x")],
)
