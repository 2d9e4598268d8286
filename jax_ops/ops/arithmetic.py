"""Arithmetic that is exact or correctly rounded in every real dtype."""

from __future__ import annotations  # So that help() shows the names of aliases.

from dataclasses import replace

from jax import Array

from jax_ops.core import dtypes, promotion
from jax_ops.core.registry import EXACT
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.complex import modulus_tangent
from jax_ops.ops.define import (
    Binary,
    Derivative,
    Family,
    Unary,
    derivative,
    documented_as,
    multiply_all,
    times,
    times_swapped,
    unchanged,
)
from jax_ops.ops.logic import logical_xor
from jax_ops.ops.predicates import greater_equal, less, signbit, where
from jax_ops.primitives import tangent
from jax_ops.primitives.record import elementwise_op

__all__ = [
    "abs",
    "absolute",
    "add",
    "ceil",
    "clip",
    "copysign",
    "divide",
    "floor",
    "floor_divide",
    "fma",
    "fmod",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "nextafter",
    "reciprocal",
    "remainder",
    "rint",
    "sign",
    "sqrt",
    "square",
    "subtract",
    "true_divide",
    "trunc",
]

_family = Family("arithmetic", bound=EXACT, promote=promotion.common)
_float = Family("arithmetic", bound=EXACT)
_IN_NORM = replace(EXACT, complex_in_norm=True)

add = _family.binary("add", "x + y.", partials=[unchanged, unchanged], linear=[0, 1], additive=True)
subtract = _family.binary(
    "subtract",
    "x - y.",
    refuses=[dtypes.BOOL],
    partials=[unchanged, lambda t, *_: negative(t)],
    linear=[0, 1],
    additive=True,
)
negative: Unary = _family.unary(
    "negative", "-x.", refuses=[dtypes.BOOL], partials=[lambda t, *_: negative(t)], linear=[0]
)
multiply: Binary = _family.binary(
    "multiply",
    "x * y.",
    bound=_IN_NORM,
    partials=[lambda t, result, x, y: multiply(t, y), lambda t, result, x, y: multiply(t, x)],
    linear=[0, 1],
)
square = _family.unary(
    "square",
    "x * x.",
    promote=promotion.numeric,
    partials=[lambda t, result, x: multiply(t, add(x, x))],
)
fma = _float.ternary(
    "fma",
    "x * y + z, rounded once.",
    partials=[
        lambda t, result, x, y, z: multiply(t, y),
        lambda t, result, x, y, z: multiply(t, x),
        unchanged,
    ],
)

_divide_derivative_y: Derivative = derivative(
    "divide_derivative_y",
    lambda x, y: _reciprocal_derivative(y),
    lambda x, y: multiply_all(divide(_divide_derivative_y(x, y), y), -2),
)
divide: Binary = _float.binary(
    "divide",
    "x / y.",
    bound=_IN_NORM,
    partials=[lambda t, result, x, y: divide(t, y), times("divide_derivative_y")],
    linear=[0],
)
true_divide = divide

_reciprocal_derivative: Derivative = derivative(
    "reciprocal_derivative", lambda x: multiply_all(divide(_reciprocal_derivative(x), x), -2)
)
reciprocal = _float.unary("reciprocal", "1 / x.", partials=[times("reciprocal_derivative")])

_sqrt_derivative: Derivative = derivative(
    "sqrt_derivative", lambda x: divide(multiply_all(_sqrt_derivative(x), -0.5), x)
)
sqrt = _float.unary(
    "sqrt", "The square root of x.", partials=[times("sqrt_derivative")], typical=[(0, 100)]
)

_division = Family(
    "arithmetic", bound=EXACT, promote=promotion.numeric, typical=[(-100, 100), (1, 10)]
)

floor_divide = _division.binary(
    "floor_divide",
    "The floor of x / y, as in NumPy. Integer division by zero gives 0.\n\n"
    "For floats, what is rounded is the result of NumPy's own steps, in float32 or wider.",
)
derivative("fmod_derivative_y")
fmod = _division.binary(
    "fmod",
    "The exact remainder of x / y with the sign of x, as in C. For integers, y = 0 gives 0.",
    partials=[unchanged, times("fmod_derivative_y")],
)
remainder = mod = _division.binary(
    "remainder",
    "The remainder of x / y with the sign of y, as in NumPy. For integers, y = 0 gives 0.",
    partials=[unchanged, lambda t, result, x, y: multiply(t, negative(floor_divide(x, y)))],
)

derivative("maximum_derivative_x")
maximum = _family.binary(
    "maximum",
    "The greater of x and y; NaN if either is, and +0 above -0. A tie shares the derivative.",
    partials=[times("maximum_derivative_x"), times_swapped("maximum_derivative_x")],
)
minimum = _family.binary(
    "minimum",
    "The lesser of x and y; NaN if either is, and -0 below +0. A tie shares the derivative.",
    partials=[times_swapped("maximum_derivative_x"), times("maximum_derivative_x")],
)


def _if_greater(t: Array, greater: Array, lesser: Array) -> Array:
    """t where `greater` is the greater, half of t where the two tie, and 0 elsewhere."""
    return tangent.scale(t, elementwise_op("maximum_derivative_x"), greater, lesser)


_clip = _family.ternary(
    "clip",
    "minimum(maximum(x, y), z).",
    partials=[
        lambda t, result, x, low, high: _if_greater(_if_greater(t, x, low), high, maximum(x, low)),
        lambda t, result, x, low, high: _if_greater(_if_greater(t, low, x), high, maximum(x, low)),
        lambda t, result, x, low, high: _if_greater(t, maximum(x, low), high),
    ],
    typical=[(-10, 10), (-5, 0), (0, 5)],
)


@documented_as("clip")
def clip(
    x: ArrayOrView,
    /,
    min: ArrayOrView | None = None,
    max: ArrayOrView | None = None,
    *,
    inplace: int | None = None,
) -> Array:
    """minimum(maximum(x, min), max).

    Args:
      x: an array, a scalar or a `View`.
      min, max: the limits, which broadcast with x and promote to one dtype with it. None means no
        limit on that side.
      inplace: the position of an operand whose buffer the result may reuse.
    """
    if min is not None and max is not None:
        return _clip(x, min, max, inplace=inplace)
    if min is not None:
        return maximum(x, min, inplace=inplace)
    if inplace == 2:
        inplace = 1  # `max` is the third operand here, and the second of `minimum`.
    return minimum(x, x if max is None else max, inplace=inplace)


def _abs_tangent(t: Array, result: Array, x: Array) -> Array:
    if x.dtype in dtypes.COMPLEX:
        return modulus_tangent(t, x)
    return where(greater_equal(x, 0), t, negative(t))


abs = absolute = _family.unary(
    "abs", "|x|. Its derivative at 0 is 1, or 0 if x is complex.", partials=[_abs_tangent]
)
sign = _family.unary(
    "sign",
    "-1, 0 or 1 as x is negative, zero or positive; NaN for NaN.\n\n"
    "For a complex x it is x / |x|, and 0 at 0. As in JAX, its derivative is 0 even then.",
    refuses=[dtypes.BOOL],
)
copysign = _float.binary(
    "copysign",
    "|x| with the sign bit of y.",
    partials=[
        lambda t, result, x, y: where(logical_xor(less(x, 0), signbit(y)), negative(t), t),
        None,
    ],
)
nextafter = _float.binary("nextafter", "The float next to x in the direction of y.")

floor = _family.unary("floor", "The greatest integer that is not above x.")
ceil = _family.unary("ceil", "The least integer that is not below x.")
trunc = _family.unary("trunc", "x, rounded towards zero to an integer.")
rint = _family.unary(
    "rint", "The integer nearest to x, with ties to even.", promote=promotion.default_float
)
