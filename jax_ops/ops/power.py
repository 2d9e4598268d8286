"""Powers and roots."""

from __future__ import annotations  # So that help() shows the names of aliases.

from dataclasses import replace
from typing import Any, cast

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jax_ops.core import dtypes, exponents, promotion
from jax_ops.core.dtypes import DType
from jax_ops.core.operands import promoted
from jax_ops.core.registry import BINARY, UNARY
from jax_ops.core.views import OPERAND_TYPES, ArrayOrView, View
from jax_ops.ops.arithmetic import absolute, add, divide, negative, square, subtract
from jax_ops.ops.casts import astype
from jax_ops.ops.complex import real
from jax_ops.ops.define import (
    DERIVATIVES,
    Derivative,
    Family,
    derivative,
    documented_as,
    multiply_all,
    times,
    times_swapped,
)
from jax_ops.ops.exponential import log
from jax_ops.ops.logic import bitwise_and
from jax_ops.ops.predicates import equal, less, where

__all__ = ["cbrt", "hypot", "pow", "power", "rsqrt"]

_family = Family("power", bound=UNARY)


def _one_for_zero(x: Array) -> Array:
    """Makes x safe to divide by, or to take the logarithm of, where the term is 0 anyway."""
    return where(equal(x, 0), 1, x)


_rsqrt_derivative: Derivative = derivative(
    "rsqrt_derivative", lambda x: multiply_all(divide(_rsqrt_derivative(x), x), -1.5)
)
rsqrt = _family.unary(
    "rsqrt", "1 / sqrt(x).", partials=[times("rsqrt_derivative")], typical=[(0.01, 100)]
)

_cbrt_derivative: Derivative = derivative(
    "cbrt_derivative", lambda x: divide(multiply_all(_cbrt_derivative(x), -2 / 3), x)
)
cbrt = _family.unary(
    "cbrt", "The real cube root of x, which has the sign of x.", partials=[times("cbrt_derivative")]
)


def _over_hypot(numerator: Array, x: Array, y: Array) -> Array:
    return divide(numerator, _one_for_zero(hypot(x, y)))


_hypot_derivative_x: Derivative = derivative(
    "hypot_derivative_x",
    lambda x, y: _over_hypot(square(_hypot_derivative_x(y, x)), x, y),
    lambda x, y: _over_hypot(
        negative(multiply_all(_hypot_derivative_x(x, y), _hypot_derivative_x(y, x))), x, y
    ),
)
hypot = _family.binary(
    "hypot",
    "sqrt(x * x + y * y), with no overflow on the way. Its derivative at the origin is 0.",
    bound=BINARY,
    partials=[times("hypot_derivative_x"), times_swapped("hypot_derivative_x")],
)


def _pow_curvature_x(x: Array, y: Array) -> Array:
    """y (y - 1) x^(y - 2). A small y goes in first, as the power may overflow without it."""
    if y.dtype in dtypes.INTEGERS:
        if not exponents.always_fits(y.dtype, x.dtype):
            low = bitwise_and(y, exponents.LOW_MASK)
            return _whole_pow_curvature(x, astype(subtract(y, low), x.dtype), astype(low, x.dtype))
        y = astype(y, x.dtype)
    small, lowered = less(absolute(y), 0.5), subtract(y, 1)
    slope = _pow_derivative_x(x, where(small, y, lowered))
    return divide(multiply_all(where(small, lowered, y), slope), where(small, _one_for_zero(x), 1))


def _whole_pow_curvature(x: Array, high: Array, low: Array) -> Array:
    """n (n - 1) x^(n - 2) for n = high + low. Only `low` is lowered, so n - 1 is exact."""
    n = astype(add(real(high), real(low)), x.dtype)
    is_zero = equal(n, 0)
    slope = _whole_pow_derivative_x(x, high, where(is_zero, low, subtract(low, 1)))
    return divide(multiply_all(where(is_zero, -1, n), slope), where(is_zero, _one_for_zero(x), 1))


def _pow_curvature_mixed(x: Array, y: Array) -> Array:
    """x^(y - 1) (1 + y log(x))."""
    return multiply_all(_pow(x, subtract(y, 1)), add(multiply_all(y, log(_one_for_zero(x))), 1))


_pow_derivative_x: Derivative = derivative(
    "pow_derivative_x", _pow_curvature_x, _pow_curvature_mixed, promote=promotion.power
)
_pow_derivative_y: Derivative = derivative(
    "pow_derivative_y",
    _pow_curvature_mixed,
    lambda x, y: multiply_all(_pow_derivative_y(x, y), log(_one_for_zero(x))),
)
_pow = _family.binary(
    "pow",
    "`pow`, for an exponent that needs no special care.",
    promote=promotion.power,
    bound=replace(BINARY, complex_in_norm=True, complex_exponent_limit=2048),
    partials=[times("pow_derivative_x"), times("pow_derivative_y")],
    typical=[(0.1, 10), (-5, 5)],
)

_whole_pow_derivative_x: Derivative = derivative("whole_pow_derivative_x", _whole_pow_curvature)
_whole_pow = Family(DERIVATIVES).ternary(
    "whole_pow",
    "x to an integer power that is given in two parts, as `core.exponents` describes.",
    reference=exponents.plain_power,
    promote=lambda operands: promotion.inexact(operands[:1]),
    partials=[times("whole_pow_derivative_x")],
)


@documented_as("pow")
def pow(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x to the power y, with the special cases of C99. Integers wrap.

    An integer y is never rounded, however long it is: a float or complex x keeps its dtype, and is
    raised to that very power, in derivatives too. A Python or NumPy integer y leaves the dtype of
    an integer x alone as well, and must not be negative then. A negative y in an integer array
    gives the truncated result: 0 unless x is 1 or -1.

    A complex power is the principal one, exp(y log x).

    Args:
      x, y: the base and the exponent, as arrays, scalars or `View`s. They broadcast.
      inplace: the position of an operand whose buffer the result may reuse.
    """
    if isinstance(y, np.ndarray) and y.ndim == 0:
        y = y[()]
    is_constant = isinstance(y, int | np.integer)
    if not isinstance(x, OPERAND_TYPES) or not isinstance(y, OPERAND_TYPES):
        return _pow(x, y, inplace=inplace)
    if not is_constant and jax.numpy_dtype_promotion.value == "strict":
        # As in `jnp.power`, an exponent whose value is known need not mix with the base's dtype.
        if _is_concrete_integer(y):
            with jax.numpy_dtype_promotion("standard"):
                return _pow(x, y, inplace=inplace)
        promoted("pow", promotion.common, [x, y])
    if not (is_constant or _would_wrap(y)):
        return _pow(x, y, inplace=inplace)
    dtype, _ = promotion.numeric([x.base if isinstance(x, View) else x])
    if dtype in dtypes.INEXACT:
        return _whole_power(x, y, dtype, inplace)
    if is_constant and dtype in dtypes.INTEGERS:
        exponent = _equivalent_exponent(int(cast(int, y)), dtype)
        with jax.numpy_dtype_promotion("standard"):  # A bool x meets an int32 exponent.
            return _pow(x, exponent, inplace=inplace)
    return _pow(x, y, inplace=inplace)


power = pow


def _is_concrete_integer(y: ArrayOrView) -> bool:
    """Whether y is a JAX array of rank 0 that holds an integer, and is not being traced."""
    if not isinstance(y, Array) or isinstance(y, jax.core.Tracer):
        return False
    return y.ndim == 0 and y.dtype in dtypes.INTEGERS


def _equivalent_exponent(exponent: int, dtype: DType) -> ArrayLike:
    """One that fits in the integer `dtype`, and gives every base the same wrapped power."""
    if exponent < 0:
        raise TypeError(f"jax_ops.pow: integers cannot be raised to a negative power, {exponent}")
    # Powers of odd bases repeat with this period, and those of even bases are 0 by then.
    period = 1 << (8 * dtype.itemsize - 2)
    fitting: ArrayLike = dtype.type(min(exponent, period + exponent % period))
    return fitting


def _would_wrap(y: ArrayOrView) -> bool:
    """Whether y is a NumPy array of integers that JAX would cut to 32 bits, as x64 is off."""
    if not isinstance(y, np.ndarray) or y.dtype not in dtypes.INTEGERS:
        return False
    kept = jax.dtypes.canonicalize_dtype(y.dtype)
    return kept != y.dtype and not np.array_equal(y.astype(kept), y)


def _whole_power(x: ArrayOrView, exponent: Any, dtype: DType, inplace: int | None) -> Array:
    """x^exponent in the inexact `dtype`, for Python or NumPy integers of any length."""
    if not isinstance(exponent, np.ndarray):
        exponent = int(exponent)
        if exponent.bit_length() < exponents.precision(dtype):
            return _pow(x, float(exponent), inplace=inplace)
        if exponent.bit_length() < 32:
            return _pow(x, exponent, inplace=inplace)
    if dtype in dtypes.NARROW:
        # Going by way of float32 rounds twice, which only a power of 0, 1 or infinity can bear.
        twice_rounded = astype(pow(astype(x, dtypes.FLOAT32), exponent), dtype)
        if not isinstance(exponent, np.ndarray):
            return twice_rounded
        is_short = exponent == exponent.astype(np.int32)
        short = np.where(is_short, exponent, 0).astype(np.int32)
        return where(is_short, _pow(x, short), twice_rounded)
    return _whole_pow(x, *exponents.split_constants(exponent, dtype), inplace=inplace)
