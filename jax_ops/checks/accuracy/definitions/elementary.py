"""Arithmetic, the elementary functions and the activations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import where
from numpy.typing import NDArray

from jax_ops.checks.accuracy.definitions.definition import Definition, Formula

if TYPE_CHECKING:
    from jax_ops.checks.accuracy.arithmetic import Arithmetic, Numbers


def _smooth(value: Formula, *partials: Formula, minimum_at: float | None = None) -> Definition:
    return Definition(value, partials, minimum_at=minimum_at)


def _basic(value: Formula, *partials: Formula) -> Definition:
    return Definition(value, partials, rounds_alike=True)


def _constant(value: float) -> Formula:
    return lambda m, *operands: value


_ZERO, _ONE = _constant(0.0), _constant(1.0)


def saturated(m: Arithmetic, x: Numbers) -> Numbers:
    """`x`, clipped where exp(x) is far outside every format, so that no 0 * inf arises."""
    return where(x > 1e4, m.number(1e4), where(x < -1e4, m.number(-1e4), x))


def with_sign_of(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    return where(m.signbit(y), -abs(x), abs(x))


def _maximum(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    return where((x > y) | (x != x) | ((x == y) & m.signbit(y)), x, y)


def _minimum(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    return -_maximum(m, -x, -y)


def _share(x: Numbers, y: Numbers) -> Numbers:
    """The derivative of maximum(x, y) in x."""
    return where(x == y, 0.5, where(x > y, 1.0, 0.0))


def _abs_slope(m: Arithmetic, x: Numbers) -> Numbers:
    return where(x < 0, -1.0, 1.0)


def _remainder(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    rest = m.fmod(x, y)
    return where(rest == 0, with_sign_of(m, rest, y), where((rest < 0) != (y < 0), rest + y, rest))


def _floor_divide(m: Arithmetic, x: NDArray[Any], y: NDArray[Any]) -> Numbers:
    # NumPy's steps round in the working dtype, which is float32 for the narrower ones.
    working = np.float64 if x.dtype == np.float64 else np.float32
    return np.floor_divide(x.astype(working), y.astype(working))


def _pow_slope_in_base(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    # Not pow(x, y - 1), which loses the parity of a huge y.
    at_zero = where(y == 0, y, where(y == 1, y, where(y > 1, 0.0, y * np.inf)))
    return where(x == 0, at_zero, y * m.pow(x, y) / x)


def _pow_slope_in_exponent(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    return where((x == 0) & (y > 0), x, where(x == 0, np.nan, m.pow(x, y) * m.log(x)))


def _hypot_slope(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    return where(x == 0, x, x / m.hypot(x, y))


def _logaddexp(m: Arithmetic, x: Numbers, y: Numbers) -> Numbers:
    return _maximum(m, x, y) + m.log1p(m.exp(where(x == y, 0.0, -abs(x - y))))


def _ln(m: Arithmetic, base: int) -> Numbers:
    return m.log(m.number(base))


def _erf_slope(m: Arithmetic, x: Numbers) -> Numbers:
    return 2 / m.sqrt(m.pi()) * m.exp(-x * x)


def _sigmoid(m: Arithmetic, x: Numbers) -> Numbers:
    return 1 / (1 + m.exp(-x))


def _sigmoid_slope(m: Arithmetic, x: Numbers) -> Numbers:
    return 0.25 / m.cosh(x / 2) ** 2


def _softplus(m: Arithmetic, x: Numbers) -> Numbers:
    return where(x > 0, x, 0.0) + m.log1p(m.exp(-abs(x)))


def _gated(gate: Formula, gate_slope: Formula, minimum_at: float) -> Definition:
    """x * gate(x), for a gate that rises from 0 to 1. The limit at -inf is -0."""

    def value(m: Arithmetic, x: Numbers) -> Numbers:
        clipped = saturated(m, x)
        return where(x > 0, x, clipped) * gate(m, clipped)

    def slope(m: Arithmetic, x: Numbers) -> Numbers:
        clipped = saturated(m, x)
        return gate(m, clipped) + clipped * gate_slope(m, clipped)

    return _smooth(value, slope, minimum_at=minimum_at)


def _gelu_cubic(m: Arithmetic, x: Numbers) -> Numbers:
    """Twice the argument of tanh in approximate GELU, as (1 + tanh(u)) / 2 = sigmoid(2u)."""
    return m.sqrt(8 / m.pi()) * x * (1 + m.number("0.044715") * x * x)


def _gelu_cubic_slope(m: Arithmetic, x: Numbers) -> Numbers:
    return m.sqrt(8 / m.pi()) * (1 + 3 * m.number("0.044715") * x * x)


DEFINITIONS: dict[str, Definition] = {
    # Arithmetic
    "add": _basic(lambda m, x, y: x + y, _ONE, _ONE),
    "subtract": _basic(lambda m, x, y: x - y, _ONE, _constant(-1.0)),
    "multiply": _basic(lambda m, x, y: x * y, lambda m, x, y: y, lambda m, x, y: x),
    "divide": _basic(lambda m, x, y: x / y, lambda m, x, y: 1 / y, lambda m, x, y: -x / (y * y)),
    "floor_divide": Definition(_floor_divide, (_ZERO, _ZERO), native=True),
    "fmod": _basic(lambda m, x, y: m.fmod(x, y), _ONE, lambda m, x, y: (m.fmod(x, y) - x) / y),
    "remainder": _basic(_remainder, _ONE, lambda m, x, y: (_remainder(m, x, y) - x) / y),
    "pow": _smooth(lambda m, x, y: m.pow(x, y), _pow_slope_in_base, _pow_slope_in_exponent),
    "maximum": _basic(_maximum, lambda m, x, y: _share(x, y), lambda m, x, y: _share(y, x)),
    "minimum": _basic(_minimum, lambda m, x, y: _share(y, x), lambda m, x, y: _share(x, y)),
    "negative": _basic(lambda m, x: -x, _constant(-1.0)),
    "abs": _basic(lambda m, x: abs(x), _abs_slope),
    "sign": _basic(lambda m, x: where(x > 0, 1.0, where(x < 0, -1.0, abs(x))), _ZERO),
    "square": _basic(lambda m, x: x * x, lambda m, x: 2 * x),
    "reciprocal": _basic(lambda m, x: 1 / x, lambda m, x: -1 / (x * x)),
    "sqrt": _basic(lambda m, x: m.sqrt(x), lambda m, x: 0.5 / m.sqrt(x)),
    "rsqrt": _smooth(lambda m, x: 1 / m.sqrt(x), lambda m, x: -0.5 / (x * m.sqrt(x))),
    "cbrt": _smooth(lambda m, x: m.cbrt(x), lambda m, x: 1 / (3 * m.cbrt(x) ** 2)),
    "hypot": _smooth(
        lambda m, x, y: m.hypot(x, y), _hypot_slope, lambda m, x, y: _hypot_slope(m, y, x)
    ),
    "fma": _smooth(lambda m, x, y, z: x * y + z, lambda m, x, y, z: y, lambda m, x, y, z: x, _ONE),
    "copysign": _basic(
        with_sign_of, lambda m, x, y: _abs_slope(m, x) * where(m.signbit(y), -1.0, 1.0), _ZERO
    ),
    "nextafter": Definition(
        lambda m, x, y: where(x == y, y, np.nextafter(x, y)), (_ONE, _ZERO), native=True
    ),
    "clip": _basic(
        lambda m, x, low, high: _minimum(m, _maximum(m, x, low), high),
        lambda m, x, low, high: _share(x, low) * _share(high, _maximum(m, x, low)),
        lambda m, x, low, high: _share(low, x) * _share(high, _maximum(m, x, low)),
        lambda m, x, low, high: _share(_maximum(m, x, low), high),
    ),
    "floor": _basic(lambda m, x: m.floor(x), _ZERO),
    "ceil": _basic(lambda m, x: m.ceil(x), _ZERO),
    "trunc": _basic(lambda m, x: m.trunc(x), _ZERO),
    "rint": _basic(lambda m, x: m.rint(x), _ZERO),
    # Exponential
    "exp": _smooth(lambda m, x: m.exp(x), lambda m, x: m.exp(x)),
    "exp2": _smooth(lambda m, x: m.exp2(x), lambda m, x: m.exp2(x) * _ln(m, 2)),
    "exp10": _smooth(lambda m, x: m.exp10(x), lambda m, x: m.exp10(x) * _ln(m, 10)),
    "expm1": _smooth(lambda m, x: m.expm1(x), lambda m, x: m.exp(x)),
    "log": _smooth(lambda m, x: m.log(x), lambda m, x: 1 / x),
    "log2": _smooth(lambda m, x: m.log2(x), lambda m, x: 1 / (x * _ln(m, 2))),
    "log10": _smooth(lambda m, x: m.log10(x), lambda m, x: 1 / (x * _ln(m, 10))),
    "log1p": _smooth(lambda m, x: m.log1p(x), lambda m, x: 1 / (1 + x)),
    "logaddexp": _smooth(
        _logaddexp, lambda m, x, y: _sigmoid(m, x - y), lambda m, x, y: _sigmoid(m, y - x)
    ),
    # Trigonometric
    "sin": _smooth(lambda m, x: m.sin(x), lambda m, x: m.cos(x)),
    "cos": _smooth(lambda m, x: m.cos(x), lambda m, x: -m.sin(x)),
    "tan": _smooth(lambda m, x: m.tan(x), lambda m, x: 1 / m.cos(x) ** 2),
    "asin": _smooth(lambda m, x: m.asin(x), lambda m, x: 1 / m.sqrt((1 - x) * (1 + x))),
    "acos": _smooth(lambda m, x: m.acos(x), lambda m, x: -1 / m.sqrt((1 - x) * (1 + x))),
    "atan": _smooth(lambda m, x: m.atan(x), lambda m, x: 1 / (1 + x * x)),
    "atan2": _smooth(
        lambda m, y, x: m.atan2(y, x),
        lambda m, y, x: x / (x * x + y * y),
        lambda m, y, x: -y / (x * x + y * y),
    ),
    "sinh": _smooth(lambda m, x: m.sinh(x), lambda m, x: m.cosh(x)),
    "cosh": _smooth(lambda m, x: m.cosh(x), lambda m, x: m.sinh(x)),
    "tanh": _smooth(lambda m, x: m.tanh(x), lambda m, x: 1 / m.cosh(x) ** 2),
    "asinh": _smooth(lambda m, x: m.asinh(x), lambda m, x: 1 / m.sqrt(1 + x * x)),
    "acosh": _smooth(lambda m, x: m.acosh(x), lambda m, x: 1 / m.sqrt((x - 1) * (x + 1))),
    "atanh": _smooth(lambda m, x: m.atanh(x), lambda m, x: 1 / ((1 - x) * (1 + x))),
    # Special
    "erf": _smooth(lambda m, x: m.erf(x), _erf_slope),
    "erfc": _smooth(lambda m, x: m.erfc(x), lambda m, x: -_erf_slope(m, x)),
    "erfinv": _smooth(lambda m, x: m.erfinv(x), lambda m, x: 1 / _erf_slope(m, m.erfinv(x))),
    "gammaln": Definition(
        lambda m, x: m.gammaln(x), (lambda m, x: m.digamma(x),), turns_when_negative=True
    ),
    "digamma": _smooth(lambda m, x: m.digamma(x), lambda m, x: m.trigamma(x)),
    # Activations
    "relu": _basic(lambda m, x: where(x <= 0, 0.0, x), lambda m, x: where(x > 0, 1.0, 0.0)),
    "sigmoid": _smooth(_sigmoid, _sigmoid_slope),
    "softplus": _smooth(_softplus, _sigmoid),
    "gelu": _gated(
        lambda m, x: m.erfc(-x / m.sqrt(m.number(2))) / 2,
        lambda m, x: m.exp(-x * x / 2) / m.sqrt(2 * m.pi()),
        minimum_at=-0.7517915246935645,
    ),
    "gelu_tanh": _gated(
        lambda m, x: _sigmoid(m, _gelu_cubic(m, x)),
        lambda m, x: _sigmoid_slope(m, _gelu_cubic(m, x)) * _gelu_cubic_slope(m, x),
        minimum_at=-0.7524614220710163,
    ),
    "silu": _gated(_sigmoid, _sigmoid_slope, minimum_at=-1.2784645427610738),
    "mish": _gated(
        lambda m, x: m.tanh(_softplus(m, x)),
        lambda m, x: _sigmoid(m, x) / m.cosh(_softplus(m, x)) ** 2,
        minimum_at=-1.1924312145154952,
    ),
    # The complex row, on real input
    "real": _basic(lambda m, x: x, _ONE),
    "imag": _basic(_ZERO, _ZERO),
    "conj": _basic(lambda m, x: x, _ONE),
    "angle": _smooth(lambda m, x: m.atan2(0.0, x), _ZERO),
}
