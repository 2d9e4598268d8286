"""The normal distribution's functions."""

import math

from jax import Array

from jax_ops.core.registry import SPECIAL_UNARY
from jax_ops.ops.arithmetic import add, clip, divide, fma, reciprocal, square
from jax_ops.ops.define import Derivative, Family, Unary, derivative, multiply_all, times
from jax_ops.ops.expansions import TERMS, Threshold, either, polynomial
from jax_ops.ops.predicates import greater, less

__all__ = ["erfcx", "log_ndtr", "ndtr", "ndtri"]

_family = Family("normal", bound=SPECIAL_UNARY, typical=[(-6, 6)])

# The density is zero past this in every dtype, and an infinite x must not turn that into NaN.
_FLAT_BEYOND = 40.0

_ERFCX_TAIL = Threshold(6.0, 20.0)
_LOG_NDTR_TAIL = Threshold(-9.0, -30.0)


def _erfcx_curvature(x: Array) -> Array:
    def in_tail(x: Array) -> Array:
        """From erfcx(x) = (1/x - 1/2x^3 + 3/4x^5 - ...) / sqrt(pi), term by term."""
        series = [
            math.prod(range(1, 2 * k + 2, 2)) * (2 * k + 2) / (-2) ** k / math.sqrt(math.pi)
            for k in range(TERMS)
        ]
        inverse = reciprocal(x)
        return multiply_all(polynomial(square(inverse), series), inverse, inverse, inverse)

    def elsewhere(x: Array) -> Array:
        return multiply_all(2.0, fma(x, _erfcx_slope(x), erfcx(x)))

    start = _ERFCX_TAIL.of(x)
    return either(greater(x, start), x, start, in_tail, elsewhere)


_erfcx_slope: Derivative = derivative("erfcx_derivative", _erfcx_curvature)
erfcx: Unary = _family.unary(
    "erfcx",
    "exp(x^2) erfc(x), which falls like 1 / x where erfc underflows.",
    partials=[times("erfcx_derivative")],
    typical=[(-3, 10)],
)

_density: Derivative = derivative(
    "ndtr_derivative",
    lambda x: multiply_all(-1.0, clip(x, -_FLAT_BEYOND, _FLAT_BEYOND), _density(x)),
)
ndtr = _family.unary(
    "ndtr",
    "The standard normal distribution function, erfc(-x / sqrt(2)) / 2.",
    partials=[times("ndtr_derivative")],
)


def _log_ndtr_curvature(x: Array) -> Array:
    """-h (x + h), where h is the slope."""

    def in_tail(x: Array) -> Array:
        """At x = -a, h is a + b[0] / a + b[1] / a^3 + ..., and the formula above fixes each b."""
        b = [1]
        for k in range(TERMS - 2):
            b.append(-(2 * k + 1) * b[k] - sum(b[i] * b[k - i] for i in range(k + 1)))
        series = [-1.0, *(float((2 * k + 1) * each) for k, each in enumerate(b))]
        return polynomial(square(reciprocal(x)), series)

    def on_the_left(x: Array) -> Array:
        """Here x + h would cancel. It is -erfcx'(z) / (sqrt(2) erfcx(z)), at z = -x / sqrt(2)."""
        z = multiply_all(x, -math.sqrt(0.5))
        return multiply_all(_log_ndtr_slope(x), divide(_erfcx_slope(z), erfcx(z)), math.sqrt(0.5))

    def on_the_right(x: Array) -> Array:
        slope = _log_ndtr_slope(x)
        return multiply_all(-1.0, add(clip(x, -_FLAT_BEYOND, _FLAT_BEYOND), slope), slope)

    def elsewhere(x: Array) -> Array:
        return either(less(x, 0.0), x, 0.0, on_the_left, on_the_right)

    start = _LOG_NDTR_TAIL.of(x)
    return either(less(x, start), x, start, in_tail, elsewhere)


_log_ndtr_slope: Derivative = derivative("log_ndtr_derivative", _log_ndtr_curvature)
log_ndtr = _family.unary(
    "log_ndtr",
    "log(ndtr(x)), accurate where ndtr(x) underflows, and where it rounds to 1.",
    partials=[times("log_ndtr_derivative")],
)

_ndtri_slope: Derivative = derivative(
    "ndtri_derivative", lambda p: multiply_all(ndtri(p), _ndtri_slope(p), _ndtri_slope(p))
)
ndtri: Unary = _family.unary(
    "ndtri",
    "The inverse of `ndtr`: -inf at 0, inf at 1, and NaN beyond them.",
    partials=[times("ndtri_derivative")],
    typical=[(0, 1)],
)
