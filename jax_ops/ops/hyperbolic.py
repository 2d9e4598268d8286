"""The hyperbolic functions and their inverses."""

from jax import Array

from jax_ops.core.registry import INVERSE, UNARY
from jax_ops.ops.arithmetic import add, reciprocal, subtract
from jax_ops.ops.define import Family, derivative, multiply_all, times
from jax_ops.ops.trigonometric import over_one_plus_square, with_cuts

__all__ = ["acosh", "arccosh", "arcsinh", "arctanh", "asinh", "atanh", "cosh", "sinh", "tanh"]

_family = Family("hyperbolic", bound=UNARY)
_inverses = Family("hyperbolic", bound=INVERSE)

sinh = _family.unary(
    "sinh", "The hyperbolic sine, (exp(x) - exp(-x)) / 2.", partials=[times("cosh")]
)
cosh = _family.unary(
    "cosh", "The hyperbolic cosine, (exp(x) + exp(-x)) / 2.", partials=[times("sinh")]
)


def _tanh_curvature(x: Array) -> Array:
    return multiply_all(-2, tanh(x), _tanh_slope(x))


_tanh_slope = derivative("tanh_derivative", _tanh_curvature)
tanh = _family.unary(
    "tanh",
    "The hyperbolic tangent, sinh(x) / cosh(x).\n\n"
    "It is monotonic, and its derivative is accurate where it rounds to 1.",
    partials=[times("tanh_derivative")],
)


def _asinh_curvature(x: Array) -> Array:
    return multiply_all(-1, over_one_plus_square(x), _asinh_slope(x))


_asinh_slope = derivative("asinh_derivative", _asinh_curvature)
asinh = arcsinh = _inverses.unary(
    "asinh",
    with_cuts(
        "The inverse hyperbolic sine, log(x + sqrt(x^2 + 1)).", "the imaginary axis past -i and i"
    ),
    partials=[times("asinh_derivative")],
)


def _acosh_curvature(x: Array) -> Array:
    # Partial fractions of x / (x^2 - 1), which neither overflow nor cancel.
    fractions = add(reciprocal(subtract(x, 1)), reciprocal(add(x, 1)))
    return multiply_all(-0.5, fractions, _acosh_slope(x))


_acosh_slope = derivative("acosh_derivative", _acosh_curvature)
acosh = arccosh = _inverses.unary(
    "acosh",
    with_cuts(
        "The inverse hyperbolic cosine, log(x + sqrt(x^2 - 1)); NaN below 1.", "the reals below 1"
    ),
    partials=[times("acosh_derivative")],
    typical=[(1, 10)],
)


def _atanh_curvature(x: Array) -> Array:
    slope = _atanh_slope(x)
    return multiply_all(2, x, slope, slope)


_atanh_slope = derivative("atanh_derivative", _atanh_curvature)
atanh = arctanh = _inverses.unary(
    "atanh",
    with_cuts(
        "The inverse hyperbolic tangent, log((1 + x) / (1 - x)) / 2.\n\n"
        "It is infinite at -1 and 1, and NaN for a real x beyond them.",
        "the reals past -1 and 1",
    ),
    partials=[times("atanh_derivative")],
    typical=[(-1, 1)],
)
