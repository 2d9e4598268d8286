"""The error function and its relatives."""

from collections.abc import Callable

from jax import Array

from jax_ops.define import Family, Unary, derivative, product, times
from jax_ops.ops.arithmetic import clip
from jax_ops.record import COMPOSITE, UNARY

__all__ = ["erf", "erfc", "erfinv"]

_family = Family("special", bound=UNARY, typical=[(-4, 4)])

# A Gaussian is zero past this in every dtype, and an infinite x must not turn that into NaN.
_FLAT_BEYOND = 30.0


def _gaussian_slope(gaussian: Callable[..., Array], x: Array) -> Array:
    return product(-2.0, clip(x, -_FLAT_BEYOND, _FLAT_BEYOND), gaussian(x))


_erf_derivative: Callable[..., Array] = derivative(
    "erf_derivative", lambda x: _gaussian_slope(_erf_derivative, x)
)
erf = _family.unary(
    "erf",
    "The error function: 2 / sqrt(pi) times the integral of exp(-t^2) from 0 to x.",
    partials=[times("erf_derivative")],
)

_erfc_derivative: Callable[..., Array] = derivative(
    "erfc_derivative", lambda x: _gaussian_slope(_erfc_derivative, x)
)
erfc = _family.unary(
    "erfc", "1 - erf(x), accurate where that is tiny.", partials=[times("erfc_derivative")]
)

_erfinv_derivative: Callable[..., Array] = derivative(
    "erfinv_derivative",
    lambda x: product(2.0, erfinv(x), _erfinv_derivative(x), _erfinv_derivative(x)),
)
erfinv: Unary = _family.unary(
    "erfinv",
    "The inverse of `erf`: infinite at -1 and 1, and NaN beyond them.",
    bound=COMPOSITE,
    typical=[(-1, 1)],
    partials=[times("erfinv_derivative")],
)
