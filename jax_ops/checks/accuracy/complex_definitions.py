"""What each op means on complex numbers.

Finite inputs go through formulas on the real and imaginary parts in MPFR, which take the same
time at any magnitude; MPC can take minutes when the parts lie far apart. MPC supplies the values
of C's Annex G at infinities, NaN and poles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gmpy2
import numpy as np
from numpy import where

from jax_ops.checks.accuracy.arithmetic import MPFR, Numbers, elementwise, precision
from jax_ops.checks.accuracy.definitions.elementary import saturated, with_sign_of
from jax_ops.checks.accuracy.formats import Floats

Parts = tuple[Numbers, ...]

_MEANINGLESS_EXPONENT = 2.0**64
"""Past this |w log z|, the bound of pow(z, w) has grown larger than the result itself."""


@dataclass(frozen=True)
class ComplexDefinition:
    """An op's value from its operands' parts: two parts, or one if the result is real."""

    parts: Callable[..., Parts]
    special: Callable[..., Any] | None = None
    """The same in MPC, for the inputs on which `parts` gives NaN or that are not finite."""
    annex_g: bool = True
    """Whether each part of a special value, and the sign of each zero, is prescribed. If not, a
    special value need only be of the right kind: an infinity, a zero or NaN."""
    angle_part: int | None = None
    """The part that the function is periodic in. Where it is infinite, Annex G leaves the signs
    of zeros and infinities open."""
    domain: Callable[..., Numbers] | None = None
    """Which inputs have a prescribed result, if not all."""
    slope: Callable[..., Parts] | None = None
    """The derivative, for an op that bounds it."""


_exact_sum = elementwise(lambda *terms: gmpy2.fsum(terms), 3)


def _multiply(x: Numbers, y: Numbers, u: Numbers, v: Numbers) -> Parts:
    return x * u - y * v, x * v + y * u


def _divide(x: Numbers, y: Numbers, u: Numbers, v: Numbers) -> Parts:
    norm = u * u + v * v
    return (x * u + y * v) / norm, (y * u - x * v) / norm


def _sqrt(x: Numbers, y: Numbers) -> Parts:
    larger = MPFR.sqrt((MPFR.hypot(x, y) + abs(x)) / 2)
    smaller = where(larger == 0, larger, abs(y) / (2 * larger))
    return where(x < 0, smaller, larger), with_sign_of(MPFR, where(x < 0, larger, smaller), y)


def _rsqrt(x: Numbers, y: Numbers) -> Parts:
    (real, imag), modulus = _sqrt(x, y), MPFR.hypot(x, y)
    return real / modulus, -imag / modulus


def _sign(x: Numbers, y: Numbers) -> Parts:
    """One infinite part beside a finite one gives its own direction."""
    modulus = where((x != x) | (y != y), np.nan, MPFR.hypot(x, y))

    def part(own: Numbers, other: Numbers) -> Numbers:
        is_alone = (abs(own) == np.inf) & (abs(other) < np.inf)
        share = where(is_alone, where(own > 0, 1.0, -1.0), own / modulus)
        return where(modulus == 0, 0.0, share)

    return part(x, y), part(y, x)


def _exp(x: Numbers, y: Numbers) -> Parts:
    modulus = MPFR.exp(saturated(MPFR, x))
    return modulus * MPFR.cos(y), modulus * MPFR.sin(y)


def _expm1(x: Numbers, y: Numbers) -> Parts:
    x = saturated(MPFR, x)
    return MPFR.expm1(x) * MPFR.cos(y) - 2 * MPFR.sin(y / 2) ** 2, MPFR.exp(x) * MPFR.sin(y)


def _log_given_excess(x: Numbers, y: Numbers, excess: Numbers) -> Parts:
    """log(x + iy), where `excess` is x^2 + y^2 - 1, summed with no rounding on the way."""
    real = where(excess > -0.5, MPFR.log1p(excess) / 2, MPFR.log(MPFR.hypot(x, y)))
    return real, MPFR.atan2(y, x)


def _log(x: Numbers, y: Numbers) -> Parts:
    return _log_given_excess(x, y, _exact_sum(x * x, y * y, -1))


def _log1p(x: Numbers, y: Numbers) -> Parts:
    return _log_given_excess(1 + x, y, _exact_sum(x * x, y * y, 2 * x))


def _sinh(x: Numbers, y: Numbers) -> Parts:
    x = saturated(MPFR, x)
    return MPFR.sinh(x) * MPFR.cos(y), MPFR.cosh(x) * MPFR.sin(y)


def _cosh(x: Numbers, y: Numbers) -> Parts:
    x = saturated(MPFR, x)
    return MPFR.cosh(x) * MPFR.cos(y), MPFR.sinh(x) * MPFR.sin(y)


def _tanh(x: Numbers, y: Numbers) -> Parts:
    x = saturated(MPFR, x)
    sinh, cos = MPFR.sinh(x), MPFR.cos(y)
    denominator = sinh * sinh + cos * cos
    return sinh * MPFR.cosh(x) / denominator, MPFR.sin(y) * cos / denominator


def _special_tanh(z: Any) -> Any:
    """Since C17, a zero real part stays zero whatever the imaginary part; MPC follows C99."""
    value = gmpy2.tanh(z)
    return gmpy2.mpc(z.real, value.imag) if z.real == 0 else value


def _special_tan(z: Any) -> Any:
    swapped = _special_tanh(gmpy2.mpc(z.imag, z.real))
    return gmpy2.mpc(swapped.imag, swapped.real)


def _arcs(x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Re sqrt(1 - z^2) and Im asin(z). By Kahan's products of roots, in which nothing cancels."""
    (a, b), (c, d) = _sqrt(1 - x, -y), _sqrt(1 + x, y)
    return a * c - b * d, MPFR.asinh(a * d - b * c)


def _asin(x: Numbers, y: Numbers) -> Parts:
    leg, imag = _arcs(x, y)
    return MPFR.atan2(x, leg), imag


def _acos(x: Numbers, y: Numbers) -> Parts:
    leg, imag = _arcs(x, y)
    return MPFR.atan2(leg, x), -imag


def _acosh(x: Numbers, y: Numbers) -> Parts:
    angle, imag = _acos(x, y)
    return abs(imag), with_sign_of(MPFR, angle, y)


def _special_acosh(z: Any) -> Any:
    """Since C17, a zero real part gives an angle of pi/2 beside NaN; MPC follows C99."""
    value = gmpy2.acosh(z)
    is_amended = z.real == 0 and gmpy2.is_nan(z.imag)
    return gmpy2.mpc(value.real, gmpy2.const_pi() / 2) if is_amended else value


def _atanh(x: Numbers, y: Numbers) -> Parts:
    real = MPFR.log1p(4 * abs(x) / ((1 - abs(x)) ** 2 + y * y)) / 4
    return with_sign_of(MPFR, real, x), MPFR.atan2(2 * y, _exact_sum(1, -x * x, -y * y)) / 2


def _asin_slope(x: Numbers, y: Numbers) -> Parts:
    return _multiply(*_rsqrt(1 - x, -y), *_rsqrt(1 + x, y))


def _acosh_slope(x: Numbers, y: Numbers) -> Parts:
    return _multiply(*_rsqrt(x - 1, y), *_rsqrt(x + 1, y))


def _atanh_slope(x: Numbers, y: Numbers) -> Parts:
    return _divide(1, 0, _exact_sum(1, -x * x, y * y), -2 * x * y)


def _pow(x: Numbers, y: Numbers, u: Numbers, v: Numbers) -> Parts:
    real, imag = _exp(*_multiply(u, v, *_log(x, y)))
    zero_base, zero_exponent = (x == 0) & (y == 0), (u == 0) & (v == 0)
    return (
        where(zero_exponent, 1.0, where(zero_base, 0.0, real)),
        where(zero_exponent | zero_base, 0.0, imag),
    )


def exponent_size(x: Floats, y: Floats, u: Floats, v: Floats) -> Floats:
    """|w log z|, for z = x + iy and w = u + iv; infinite or NaN unless that is a finite number."""
    with precision(64):
        x, y, u, v = MPFR.number(np.array([x, y, u, v]))
        return np.asarray(MPFR.hypot(u, v) * MPFR.hypot(*_log(x, y)), np.float64)


def _pow_domain(x: Numbers, y: Numbers, u: Numbers, v: Numbers) -> Numbers:
    """Annex G gives pow no special values; z^0 = 1 and 0^w = 0 for Re w > 0 are NumPy's."""
    power_of_zero = (x == 0) & (y == 0) & (u > 0) & np.isfinite(u) & np.isfinite(v)
    regular = exponent_size(x, y, u, v) <= _MEANINGLESS_EXPONENT
    return regular | power_of_zero | ((u == 0) & (v == 0))


def _by_kind(parts: Callable[..., Parts], special: Callable[..., Any]) -> ComplexDefinition:
    return ComplexDefinition(parts, special, annex_g=False)


COMPLEX_DEFINITIONS: dict[str, ComplexDefinition] = {
    "complex": ComplexDefinition(lambda x, y: (x, y)),
    "real": ComplexDefinition(lambda x, y: (x,)),
    "imag": ComplexDefinition(lambda x, y: (y,)),
    "conj": ComplexDefinition(lambda x, y: (x, -y)),
    "angle": ComplexDefinition(lambda x, y: (MPFR.atan2(y, x),)),
    "abs": ComplexDefinition(lambda x, y: (MPFR.hypot(x, y),)),
    "negative": ComplexDefinition(lambda x, y: (-x, -y)),
    "add": ComplexDefinition(lambda x, y, u, v: (x + u, y + v)),
    "subtract": ComplexDefinition(lambda x, y, u, v: (x - u, y - v)),
    "multiply": _by_kind(_multiply, lambda z, w: z * w),
    "divide": _by_kind(_divide, lambda z, w: z / w),
    "square": _by_kind(lambda x, y: _multiply(x, y, x, y), lambda z: z * z),
    "reciprocal": _by_kind(lambda x, y: _divide(1, 0, x, y), lambda z: gmpy2.mpc(1) / z),
    "sqrt": ComplexDefinition(_sqrt, gmpy2.sqrt),
    "rsqrt": _by_kind(_rsqrt, lambda z: gmpy2.mpc(1) / gmpy2.sqrt(z)),
    "exp": ComplexDefinition(_exp, gmpy2.exp, angle_part=1),
    "expm1": _by_kind(_expm1, lambda z: gmpy2.exp(z) - 1),
    "log": ComplexDefinition(_log, gmpy2.log),
    "log1p": _by_kind(_log1p, lambda z: gmpy2.log(z + 1)),
    "sinh": ComplexDefinition(_sinh, gmpy2.sinh, angle_part=1),
    "cosh": ComplexDefinition(_cosh, gmpy2.cosh, angle_part=1),
    "tanh": ComplexDefinition(_tanh, _special_tanh, angle_part=1),
    # Swapping the parts is z -> i conj(z), which turns sinh and tanh into sin and tan.
    "sin": ComplexDefinition(lambda x, y: _sinh(y, x)[::-1], gmpy2.sin, angle_part=0),
    "cos": ComplexDefinition(lambda x, y: _cosh(-y, x), gmpy2.cos, angle_part=0),
    "tan": ComplexDefinition(lambda x, y: _tanh(y, x)[::-1], _special_tan, angle_part=0),
    "asin": ComplexDefinition(_asin, gmpy2.asin, slope=_asin_slope),
    "acos": ComplexDefinition(
        _acos, gmpy2.acos, slope=lambda x, y: tuple(-part for part in _asin_slope(x, y))
    ),
    "atan": ComplexDefinition(
        lambda x, y: _atanh(y, x)[::-1], gmpy2.atan, slope=lambda x, y: _atanh_slope(-y, x)
    ),
    "asinh": ComplexDefinition(
        lambda x, y: _asin(y, x)[::-1], gmpy2.asinh, slope=lambda x, y: _asin_slope(-y, x)
    ),
    "acosh": ComplexDefinition(_acosh, _special_acosh, slope=_acosh_slope),
    "atanh": ComplexDefinition(_atanh, gmpy2.atanh, slope=_atanh_slope),
    "sign": ComplexDefinition(_sign),
    "pow": ComplexDefinition(_pow, annex_g=False, domain=_pow_domain),
}
