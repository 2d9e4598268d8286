"""The twins of arithmetic, the elementary functions, the activations and logic."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from jax.typing import ArrayLike, DTypeLike

from jax_ops.core import dtypes, exponents, promotion


def inexact(*operands: ArrayLike) -> list[Array]:
    arrays = [jnp.asarray(x) for x in operands]
    dtype, weak = promotion.inexact(arrays)
    # Multiplying makes a float that stays weak, which a cast would not.
    if weak:
        return [x if x.dtype == dtype else x * 1.0 for x in arrays]
    return [x if x.dtype == dtype else x.astype(dtype) for x in arrays]


def broadcast_inexact(x: ArrayLike, y: ArrayLike) -> list[Array]:
    """In one float dtype and one shape. The sum reports a promotion of rank, as JAX's ops do."""
    operands = inexact(x, y)
    return [jnp.broadcast_to(each, jnp.add(*operands).shape) for each in operands]


def _zero_where_undefined(result: Array, divisor: ArrayLike) -> Array:
    """XLA leaves other values than NumPy's 0 where an integer is divided by zero."""
    return result if result.dtype in dtypes.INEXACT else jnp.where(divisor == 0, 0, result)


add = jnp.add
subtract = jnp.subtract
multiply = jnp.multiply
divide = true_divide = jnp.divide
maximum = jnp.maximum
minimum = jnp.minimum
negative = jnp.negative
abs = absolute = jnp.abs
sign = jnp.sign
square = jnp.square
reciprocal = jnp.reciprocal
sqrt = jnp.sqrt
copysign = jnp.copysign
nextafter = jnp.nextafter
clip = jnp.clip
floor = jnp.floor
ceil = jnp.ceil
trunc = jnp.trunc
rint = jnp.rint


def floor_divide(x: ArrayLike, y: ArrayLike, /) -> Array:
    return _zero_where_undefined(jnp.floor_divide(x, y), y)


def fmod(x: ArrayLike, y: ArrayLike, /) -> Array:
    return _zero_where_undefined(jnp.fmod(x, y), y)


def remainder(x: ArrayLike, y: ArrayLike, /) -> Array:
    return _zero_where_undefined(jnp.remainder(x, y), y)


mod = remainder


def fma(x: ArrayLike, y: ArrayLike, z: ArrayLike, /) -> Array:
    x, y, z = inexact(x, y, z)
    return x * y + z


def pow(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`jnp.power`, except that an integer exponent is never rounded to the dtype of the base."""
    base = jnp.asarray(x)
    is_integer = type(y) is int or promotion.common([y])[0] in dtypes.INTEGERS
    if base.dtype not in dtypes.INEXACT or not is_integer:
        return jnp.power(x, y)
    if isinstance(y, int | np.integer) and int(y).bit_length() < exponents.precision(base.dtype):
        return jnp.power(x, y)
    wide = dtypes.accumulator(base.dtype)
    if isinstance(y, int | np.integer | np.ndarray):
        high, low = map(jnp.asarray, exponents.split_constants(y, wide))
    else:
        high, low = exponents.split_array(jnp.asarray(y), wide)
    result = exponents.plain_power(base.astype(wide), high, low).astype(base.dtype)
    if base.weak_type and (type(y) is int or promotion.common([y])[1]):
        # An update takes the type of the array that it goes into, and a cast cannot make one weak.
        return jnp.zeros_like(base, shape=result.shape).at[...].set(result)
    return result


power = pow
cbrt = jnp.cbrt
hypot = jnp.hypot


def rsqrt(x: ArrayLike) -> Array:
    return lax.rsqrt(*inexact(x))


exp = jnp.exp
exp2 = jnp.exp2
expm1 = jnp.expm1
log = jnp.log
log2 = jnp.log2
log10 = jnp.log10
log1p = jnp.log1p
logaddexp = jnp.logaddexp


def exp10(x: ArrayLike) -> Array:
    return jnp.power(10.0, *inexact(x))


sin = jnp.sin
cos = jnp.cos
tan = jnp.tan
asin = arcsin = jnp.asin
acos = arccos = jnp.acos
atan = arctan = jnp.atan
atan2 = arctan2 = jnp.atan2

sinh = jnp.sinh
cosh = jnp.cosh
tanh = jnp.tanh
asinh = arcsinh = jnp.asinh
acosh = arccosh = jnp.acosh
atanh = arctanh = jnp.atanh


# These are what jax.scipy.special has, which is slow to import.
def erf(x: ArrayLike) -> Array:
    return lax.erf(*inexact(x))


def erfc(x: ArrayLike) -> Array:
    return lax.erfc(*inexact(x))


def erfinv(x: ArrayLike) -> Array:
    return lax.erf_inv(*inexact(x))


def gammaln(x: ArrayLike) -> Array:
    return lax.lgamma(*inexact(x))


def digamma(x: ArrayLike) -> Array:
    return lax.digamma(*inexact(x))


relu = nn.relu
sigmoid = nn.sigmoid
gelu = nn.gelu
softplus = nn.softplus
silu = swish = nn.silu
mish = nn.mish

equal = jnp.equal
not_equal = jnp.not_equal
less = jnp.less
less_equal = jnp.less_equal
greater = jnp.greater
greater_equal = jnp.greater_equal
isnan = jnp.isnan
isinf = jnp.isinf
isfinite = jnp.isfinite
signbit = jnp.signbit
where = jnp.where

logical_and = jnp.logical_and
logical_or = jnp.logical_or
logical_xor = jnp.logical_xor
logical_not = jnp.logical_not
bitwise_and = jnp.bitwise_and
bitwise_or = jnp.bitwise_or
bitwise_xor = jnp.bitwise_xor
bitwise_not = invert = bitwise_invert = jnp.bitwise_not
left_shift = bitwise_left_shift = jnp.left_shift
right_shift = bitwise_right_shift = jnp.right_shift

real = jnp.real
imag = jnp.imag
conj = conjugate = jnp.conj
angle = jnp.angle


def complex(x: ArrayLike, y: ArrayLike, /) -> Array:
    return lax.complex(*jnp.broadcast_arrays(*inexact(x, y)))


def astype(x: ArrayLike, dtype: DTypeLike | None) -> Array:
    return jnp.astype(x, dtype)
