"""Integer exponents, which `pow` never rounds to the dtype of a float or complex base.

One that the float cannot hold goes to the kernel `whole_pow` in two parts, n = high + low. `low` is
its last 16 bits, and `high` is the rest. A complex `high` holds in its imaginary part what its real
part rounded off.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

LOW_DTYPE = dtypes.UNSIGNED[1]
LOW_MASK = 2**16 - 1

# For each kernel whose second operand is an exponent, the one that takes it in parts.
IN_PARTS = {name: f"whole_{name}" for name in ("pow", "pow_for_narrow", "pow_derivative_x")}


def stays_integer(kernel: str | None, dtype: DType, last_operand: DType) -> bool:
    """Whether a kernel that computes in `dtype` takes its last operand without promoting it."""
    return kernel in IN_PARTS and dtype in dtypes.INEXACT and last_operand in dtypes.INTEGERS


@functools.cache
def precision(dtype: DType) -> int:
    return int(jnp.finfo(dtype).nmant) + 1


def always_fits(exponent: DType, dtype: DType) -> bool:
    """Whether the inexact `dtype` holds every such integer, even as derivatives lower it."""
    return 8 * exponent.itemsize < precision(dtype)


def split_constants(exponent: Any, dtype: DType) -> tuple[NDArray[Any], ...]:
    """`high` and `low` of Python or NumPy integers, in an inexact dtype that is not narrow."""
    split = np.vectorize(lambda n: _split_constant(int(n), dtype), otypes=[dtype, dtype])
    return tuple(split(np.asarray(exponent, object)))


def _split_constant(exponent: int, dtype: DType) -> tuple[complex, int]:
    low = exponent & LOW_MASK
    high, info = exponent - low, jnp.finfo(dtype)
    if abs(high) > int(info.max):
        if dtype in dtypes.COMPLEX:
            raise OverflowError(
                f"jax_ops.pow: an integer exponent of a {dtype} must be within that dtype's range, "
                f"but this one has {exponent.bit_length()} bits"
            )
        return math.inf if high > 0 else -math.inf, low
    rounded = float(info.dtype.type(float(high)))
    return complex(rounded, high - int(rounded)) if dtype in dtypes.COMPLEX else rounded, low


def split_array(exponent: Array, dtype: DType) -> tuple[Array, Array]:
    """`high` and `low` in `jax.numpy`, for an inexact dtype that is not narrow."""
    if always_fits(exponent.dtype, dtype):
        return jnp.zeros_like(exponent, dtype), exponent.astype(dtype)
    low = exponent & LOW_MASK
    return (exponent - low).astype(dtype), low.astype(dtype)


@jax.custom_jvp
def plain_power(x: Array, high: Array, low: Array) -> Array:
    """`whole_pow` in `jax.numpy`: the power of the nearest float, times that of the difference."""
    nearest = high.real + low.real
    rest = low.real - (nearest - high.real)
    if jnp.iscomplexobj(x):
        rest += high.imag
    is_negative = jnp.signbit(x.real)
    size = jnp.where(is_negative, -x, x)
    power = jnp.power(size, nearest.astype(x.dtype))
    # Beside a power that is out of range, the correction may be out of range the other way.
    correction = jnp.power(size, rest.astype(x.dtype))
    is_usable = (rest != 0) & jnp.isfinite(power) & (power != 0) & jnp.isfinite(correction)
    power = jnp.where(is_usable, power * correction, power)
    return jnp.where(is_negative & (low.real % 2 == 1), -power, power)


@plain_power.defjvp
def _plain_power_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    """JAX's own rule would round n - 1, and lose its parity."""
    x, high, low = operands
    n = (high.real + low.real).astype(x.dtype)
    slope = n * plain_power(x, high, jnp.where(n == 0, low, low - 1))
    return plain_power(x, high, low), tangents[0] * slope
