"""The activations of `jax.nn`. Each gives its limit at an infinity."""

from __future__ import annotations  # So that help() shows the names of aliases.

import functools
import math
from collections.abc import Callable

from jax import Array

from jax_ops import reference
from jax_ops.core import promotion
from jax_ops.core.registry import COMPOSITE, EXACT, call
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.arithmetic import clip, fma, negative, square, subtract
from jax_ops.ops.define import Family, derivative, documented_as, multiply_all, times
from jax_ops.ops.predicates import greater, where

__all__ = ["gelu", "mish", "relu", "sigmoid", "silu", "softplus", "swish"]

_family = Family("activations", bound=COMPOSITE)

_NEAR_MINIMUM = "Within 0.25 of its minimum, its derivative's error is in ULP of 1."

# Every curvature is zero past this in every dtype.
_FLAT_BEYOND = 1000.0
_GELU_TANH_LINEAR = math.sqrt(8 / math.pi)
_GELU_TANH_CUBIC = 0.044715 * _GELU_TANH_LINEAR


def _flat_far_out(curvature: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A polynomial times a decaying factor would otherwise be inf * 0 at a huge x."""
    return lambda x: curvature(clip(x, -_FLAT_BEYOND, _FLAT_BEYOND))


def _sigmoid_skew(x: Array) -> Array:
    """sigmoid'' / sigmoid' = 1 - 2 sigmoid, in a form that does not cancel near 0."""
    return call("tanh", multiply_all(-0.5, x))


def _sigmoid_curvature(x: Array) -> Array:
    return multiply_all(_sigmoid_derivative(x), _sigmoid_skew(x))


def _silu_curvature(x: Array) -> Array:
    return multiply_all(_sigmoid_derivative(x), fma(x, _sigmoid_skew(x), 2.0))


def _gelu_curvature(x: Array) -> Array:
    density = multiply_all(1 / math.sqrt(2 * math.pi), call("exp", multiply_all(-0.5, x, x)))
    return multiply_all(density, fma(negative(x), x, 2.0))


def _gelu_tanh_curvature(x: Array) -> Array:
    """The function is x sigmoid(u), so this is sigmoid'(u) (2 u' + x u'' + x u'^2 skew(u))."""
    u = multiply_all(x, fma(square(x), _GELU_TANH_CUBIC, _GELU_TANH_LINEAR))
    slope = fma(square(x), 3 * _GELU_TANH_CUBIC, _GELU_TANH_LINEAR)
    even_terms = fma(square(x), 12 * _GELU_TANH_CUBIC, 2 * _GELU_TANH_LINEAR)
    return multiply_all(
        _sigmoid_derivative(u), fma(multiply_all(x, slope, slope), _sigmoid_skew(u), even_terms)
    )


def _mish_curvature(x: Array) -> Array:
    """The function is x g(x), with the gate g = tanh(softplus), so this is g' (2 + x g'' / g')."""
    soft = softplus(x)
    gate_slope = multiply_all(4.0, _sigmoid_derivative(multiply_all(2.0, soft)), sigmoid(x))
    skew = subtract(sigmoid(negative(x)), multiply_all(2.0, call("tanh", soft), sigmoid(x)))
    return multiply_all(gate_slope, fma(x, skew, 2.0))


_sigmoid_derivative = derivative("sigmoid_derivative", _sigmoid_curvature)
derivative("silu_derivative", _flat_far_out(_silu_curvature))
derivative("gelu_derivative", _flat_far_out(_gelu_curvature))
derivative("gelu_tanh_derivative", _flat_far_out(_gelu_tanh_curvature))
derivative("mish_derivative", _flat_far_out(_mish_curvature))

relu = _family.unary(
    "relu",
    "max(x, 0), which keeps a NaN. Its derivative at 0 is 0.",
    bound=EXACT,
    promote=promotion.beside_zero(promotion.common),
    partials=[lambda t, result, x: where(greater(x, 0), t, 0)],
)
sigmoid = _family.unary(
    "sigmoid",
    "The logistic function, 1 / (1 + exp(-x)).",
    promote=promotion.common,
    partials=[times("sigmoid_derivative")],
)
silu = swish = _family.unary(
    "silu",
    f"x * sigmoid(x). {_NEAR_MINIMUM}",
    promote=promotion.common,
    partials=[times("silu_derivative")],
)
softplus = _family.unary(
    "softplus",
    "log(1 + exp(x)), with no overflow on the way.",
    promote=promotion.beside_zero(promotion.inexact),
    partials=[times("sigmoid")],
)
mish = _family.unary(
    "mish",
    f"x * tanh(softplus(x)). {_NEAR_MINIMUM}",
    promote=promotion.beside_zero(promotion.inexact),
    partials=[times("mish_derivative")],
)
_gelu_exact = _family.unary(
    "gelu",
    "`gelu(x, approximate=False)`: x * (1 + erf(x / sqrt(2))) / 2.",
    reference=functools.partial(reference.gelu, approximate=False),
    promote=promotion.strong(promotion.inexact),
    partials=[times("gelu_derivative")],
)
_gelu_tanh = _family.unary(
    "gelu_tanh",
    "`gelu(x, approximate=True)`: x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2.",
    reference=functools.partial(reference.gelu, approximate=True),
    promote=promotion.strong(promotion.inexact),
    partials=[times("gelu_tanh_derivative")],
)


@documented_as("gelu")
def gelu(x: ArrayOrView, approximate: bool = True, *, inplace: int | None = None) -> Array:
    """The Gaussian error linear unit, x * (1 + erf(x / sqrt(2))) / 2.

    Each formula keeps its relative accuracy all the way down the negative tail.
    Within 0.25 of its minimum, its derivative's error is in ULP of 1.

    Args:
      x: an array, a scalar or a `View`.
      approximate: whether to compute x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
        instead, with both constants as exact reals. That is the default, as in `jax.nn`.
      inplace: the position of an operand whose buffer the result may reuse.
    """
    return (_gelu_tanh if approximate else _gelu_exact)(x, inplace=inplace)
