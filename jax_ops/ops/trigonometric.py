"""The trigonometric functions and their inverses."""

from jax import Array

from jax_ops.core import dtypes
from jax_ops.core.registry import BINARY, INVERSE, UNARY
from jax_ops.ops.arithmetic import add, negative, subtract
from jax_ops.ops.define import Family, derivative, multiply_all, times

__all__ = [
    "acos",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "asin",
    "atan",
    "atan2",
    "cos",
    "sin",
    "tan",
]

_family = Family("trigonometric", bound=UNARY)
_inverses = Family("trigonometric", bound=INVERSE)


def with_cuts(summary: str, where: str) -> str:
    """The docstring of an inverse function."""
    return (
        f"{summary}\n\nFor a complex x it is the principal value, cut along {where}.\n"
        "On a cut, the sign of the zero part picks the side."
    )


sin = _family.unary("sin", "The sine of x, in radians.", partials=[times("cos")])
cos = _family.unary(
    "cos",
    "The cosine of x, in radians.",
    partials=[lambda t, result, x: negative(times("sin")(t, result, x))],
)


def _tan_curvature(x: Array) -> Array:
    return multiply_all(2, tan(x), _tan_slope(x))


_tan_slope = derivative("tan_derivative", _tan_curvature)
tan = _family.unary(
    "tan", "The tangent, sin(x) / cos(x), of x in radians.", partials=[times("tan_derivative")]
)


def _asin_curvature(x: Array) -> Array:
    slope = _asin_slope(x)
    return multiply_all(x, slope, slope, slope)


_asin_slope = derivative("asin_derivative", _asin_curvature)
asin = arcsin = _inverses.unary(
    "asin",
    with_cuts(
        "The inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1].", "the reals past -1 and 1"
    ),
    partials=[times("asin_derivative")],
    typical=[(-1, 1)],
)


def _acos_curvature(x: Array) -> Array:
    slope = _acos_slope(x)
    return multiply_all(x, slope, slope, slope)


_acos_slope = derivative("acos_derivative", _acos_curvature)
acos = arccos = _inverses.unary(
    "acos",
    with_cuts("The inverse cosine, in [0, pi]; NaN outside [-1, 1].", "the reals past -1 and 1"),
    partials=[times("acos_derivative")],
    typical=[(-1, 1)],
)


def over_one_plus_square(x: Array) -> Array:
    """x / (1 + x^2), with no overflow, and 0 at the real infinities."""
    if x.dtype in dtypes.COMPLEX:
        return multiply_all(x, _atan_slope(x))
    return _slope_in_y(1, x)


def _atan_curvature(x: Array) -> Array:
    return multiply_all(-2, over_one_plus_square(x), _atan_slope(x))


_atan_slope = derivative("atan_derivative", _atan_curvature)
atan = arctan = _inverses.unary(
    "atan",
    with_cuts("The inverse tangent, in [-pi/2, pi/2].", "the imaginary axis past -i and i"),
    partials=[times("atan_derivative")],
)


def _atan2_curvature_in_y(y: Array, x: Array) -> Array:
    return multiply_all(2, _slope_in_y(y, x), _slope_in_x(y, x))


def _atan2_curvature_in_x(y: Array, x: Array) -> Array:
    return negative(_atan2_curvature_in_y(y, x))


def _atan2_mixed_curvature(y: Array, x: Array) -> Array:
    in_y, in_x = _slope_in_y(y, x), _slope_in_x(y, x)
    return multiply_all(subtract(in_x, in_y), add(in_x, in_y))


# The suffixes _x and _y stand for the first and second operand, which atan2 calls y and x.
_slope_in_y = derivative("atan2_derivative_x", _atan2_curvature_in_y, _atan2_mixed_curvature)
_slope_in_x = derivative("atan2_derivative_y", _atan2_mixed_curvature, _atan2_curvature_in_x)
atan2 = arctan2 = _family.binary(
    "atan2",
    "The inverse tangent of x / y, in the quadrant that their signs choose.\n\n"
    "It lies in [-pi, pi] and has the sign of x. The angle of a point (a, b) is atan2(b, a).",
    bound=BINARY,
    partials=[times("atan2_derivative_x"), times("atan2_derivative_y")],
)
