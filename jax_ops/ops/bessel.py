"""The scaled modified Bessel functions of orders 0 and 1."""

import math

from jax import Array

from jax_ops.core.registry import SPECIAL_UNARY
from jax_ops.ops.arithmetic import absolute, add, divide, negative, reciprocal, sign, subtract
from jax_ops.ops.define import Derivative, Family, Unary, derivative, multiply_all, times
from jax_ops.ops.expansions import TERMS, Formula, Threshold, either, polynomial
from jax_ops.ops.power import rsqrt
from jax_ops.ops.predicates import greater, less

__all__ = ["i0e", "i1e"]

_family = Family("bessel", bound=SPECIAL_UNARY)

_NEAR_ZERO = Threshold(1 / 4, 1 / 32)
_TAIL = Threshold(16.0, 100.0)


def _curvature(order: int, a: Array, closed_form: Formula) -> Array:
    """The second derivative at a >= 0. Towards either end, that of each term of a series."""

    def near_zero(a: Array) -> Array:
        """The function is (a / 2)^order M(order + 1/2, 2 order + 1, -2a), with Kummer's M."""
        taylor = [0.0] * order + [0.5**order]
        for k in range(TERMS + 1 - order):
            taylor.append(taylor[-1] * -(2 * order + 1 + 2 * k) / (2 * order + 1 + k) / (k + 1))
        return polynomial(a, [k * (k - 1) * each for k, each in enumerate(taylor)][2:])

    def in_tail(a: Array) -> Array:
        """The function is the sum of hankel[k] / a^(k + 1/2)."""
        hankel = [1 / math.sqrt(2 * math.pi)]
        for k in range(1, TERMS):
            hankel.append(hankel[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
        series = [(k + 0.5) * (k + 1.5) * each for k, each in enumerate(hankel)]
        inverse = reciprocal(a)
        return multiply_all(polynomial(inverse, series), rsqrt(a), inverse, inverse)

    low, high = _NEAR_ZERO.of(a), _TAIL.of(a)

    def elsewhere(a: Array) -> Array:
        return either(greater(a, high), a, high, in_tail, closed_form)

    return either(less(a, low), a, low, near_zero, elsewhere)


def _i0e_bend(a: Array) -> Array:
    return subtract(_i1e_slope(a), _i0e_slope(a))


def _i1e_bend(a: Array) -> Array:
    """From i1e' = -i0e' - i1e / a."""
    return negative(add(_i0e_bend(a), divide(subtract(_i1e_slope(a), divide(i1e(a), a)), a)))


_i0e_slope: Derivative = derivative(
    "i0e_derivative", lambda x: _curvature(0, absolute(x), _i0e_bend)
)
i0e = _family.unary(
    "i0e",
    "exp(-|x|) I0(x), where I0 is the modified Bessel function of the first kind and order 0.\n\n"
    "Its derivative at 0, where it has a kink, is 0.",
    partials=[times("i0e_derivative")],
)

_i1e_slope: Derivative = derivative(
    "i1e_derivative", lambda x: multiply_all(sign(x), _curvature(1, absolute(x), _i1e_bend))
)
i1e: Unary = _family.unary(
    "i1e",
    "exp(-|x|) I1(x), where I1 is the modified Bessel function of the first kind and order 1.",
    partials=[times("i1e_derivative")],
)
