"""The error function, the gamma function, and their relatives."""

from collections.abc import Callable

from jax import Array

from jax_ops.core.registry import COMPOSITE, UNARY, Bound
from jax_ops.ops.arithmetic import clip
from jax_ops.ops.define import Derivative, Family, Unary, derivative, multiply_all, times
from jax_ops.ops.zeta import polygamma

__all__ = ["digamma", "erf", "erfc", "erfinv", "gammaln"]

_family = Family("special", bound=UNARY, typical=[(-4, 4)])

# A Gaussian is zero past this in every dtype, and an infinite x must not turn that into NaN.
_FLAT_BEYOND = 30.0


def _gaussian_slope(gaussian: Callable[..., Array], x: Array) -> Array:
    return multiply_all(-2.0, clip(x, -_FLAT_BEYOND, _FLAT_BEYOND), gaussian(x))


_erf_derivative: Derivative = derivative(
    "erf_derivative", lambda x: _gaussian_slope(_erf_derivative, x)
)
erf = _family.unary(
    "erf",
    "The error function: 2 / sqrt(pi) times the integral of exp(-t^2) from 0 to x.",
    partials=[times("erf_derivative")],
)

_erfc_derivative: Derivative = derivative(
    "erfc_derivative", lambda x: _gaussian_slope(_erfc_derivative, x)
)
erfc = _family.unary(
    "erfc", "1 - erf(x), accurate where that is tiny.", partials=[times("erfc_derivative")]
)

_erfinv_derivative: Derivative = derivative(
    "erfinv_derivative",
    lambda x: multiply_all(2.0, erfinv(x), _erfinv_derivative(x), _erfinv_derivative(x)),
)
erfinv: Unary = _family.unary(
    "erfinv",
    "The inverse of `erf`: infinite at -1 and 1, and NaN beyond them.",
    bound=COMPOSITE,
    typical=[(-1, 1)],
    partials=[times("erfinv_derivative")],
)

_gamma = Family("special", bound=Bound(1.0, 4.0, absolute_below=1.0), typical=[(0.01, 100)])

gammaln = _gamma.unary(
    "gammaln",
    "The logarithm of |gamma(x)|.\n\n"
    "It is exactly 0 at 1 and 2, and +inf at 0, the negative integers and the infinities.\n"
    "For a negative float64, the error of its derivative is in ULP of max(|exact|, 1).",
    partials=[times("digamma")],
)

derivative("digamma_derivative", lambda x: polygamma(2, x))
digamma = _gamma.unary(
    "digamma",
    "The derivative of `gammaln`: -inf at +0, +inf at -0, and NaN at the negative integers.",
    partials=[times("digamma_derivative")],
)
