"""Small pieces of arithmetic that the factorizations share, for real and complex numbers alike."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.ops import reductions
from jax_ops.ops.arithmetic import (
    absolute,
    add,
    divide,
    fma,
    maximum,
    multiply,
    negative,
    square,
    subtract,
)
from jax_ops.ops.complex import complex, conj, imag, real
from jax_ops.ops.power import hypot
from jax_ops.ops.predicates import equal, isfinite, less, where
from jax_ops.ops.products import gemm


def parts(x: Array) -> list[Array]:
    return [real(x), imag(x)] if jnp.iscomplexobj(x) else [x]


def joined(found: list[Array]) -> Array:
    """Undoes `parts`."""
    return complex(*found) if len(found) == 2 else found[0]


def conjugate(x: Array) -> Array:
    return conj(x) if jnp.iscomplexobj(x) else x


def times_real(x: Array, factor: Any) -> Array:
    return joined([multiply(part, factor) for part in parts(x)])


def over_real(x: Array, divisor: Array) -> Array:
    return joined([divide(part, divisor) for part in parts(x)])


def with_sign_of(size: Array, x: Array) -> Array:
    """Unlike `copysign`, this takes -0 for positive."""
    return where(less(x, 0), negative(size), size)


def minus_product(c: Array, a: Array, b: Array) -> Array:
    """c - a @ b. Terms that are 0 * 0 change nothing, so a sum may run over unwritten rows."""
    return gemm(a, b, c, alpha=-1)


def minus_multiple(c: Array, factor: Array, x: Array) -> Array:
    return subtract(c, multiply(factor, x)) if jnp.iscomplexobj(c) else fma(negative(factor), x, c)


def pivot_size(x: Array) -> Array:
    """|re| + |im|, by which LAPACK too chooses a pivot."""
    return add(*map(absolute, parts(x))) if jnp.iscomplexobj(x) else absolute(x)


def size_bits(size: Array) -> Array:
    """Integers in the order of these sizes, which are not negative. NaN counts as 0."""
    integer = np.dtype(f"int{8 * size.dtype.itemsize}")
    return lax.bitcast_convert_type(where(equal(size, size), size, 0), integer)


def first_greatest(keys: Array) -> Array:
    return lax.argmax(keys, 0, np.int32)


def or_nan(is_valid: Array, x: Array) -> Array:
    nan = np.nan + np.nan * 1j if jnp.iscomplexobj(x) else np.nan
    return where(is_valid, x, np.array(nan, x.dtype))


def below_diagonal(shape: tuple[int, ...], offset: int = 0) -> Array:
    """True where row > column + offset."""
    rows, columns = (lax.broadcasted_iota(np.int32, shape, axis) for axis in (0, 1))
    return lax.gt(rows, columns + offset)


def diagonal(a: Array) -> Array:
    """Of a square matrix. `jnp.diagonal` may add up masked rows, which loses the sign of a zero."""
    return lax.slice(a.reshape(-1), [0], [a.size], [len(a) + 1])


def rotation(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The cosine and sine that turn the real pair (x, y) into (r, 0), and r."""
    info = jnp.finfo(x.dtype)
    # A subnormal length has too few digits to divide by.
    is_tiny = less(maximum(absolute(x), absolute(y)), info.smallest_normal)
    scale = where(is_tiny, np.array(1 << info.nmant, x.dtype), np.array(1, x.dtype))
    wide_x, wide_y = multiply(x, scale), multiply(y, scale)
    length = hypot(wide_x, wide_y)
    is_done = equal(y, 0)
    return (
        where(is_done, 1, divide(wide_x, length)),
        where(is_done, 0, divide(wide_y, length)),
        where(is_done, x, divide(length, scale)),
    )


def rotate(cosine: Array, sine: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return fma(cosine, x, multiply(sine, y)), fma(cosine, y, negative(multiply(sine, x)))


def largest_part(x: Array) -> Array:
    """The larger of each element's |re| and |im|, which cannot overflow."""
    return maximum(*map(absolute, parts(x))) if jnp.iscomplexobj(x) else absolute(x)


def squared_size(x: Array) -> Array:
    return add(*map(square, parts(x))) if jnp.iscomplexobj(x) else square(x)


def power_of_two(size: Array) -> Array:
    """The greatest one that is at most `size`; or the smallest normal number, if that is more."""
    fraction_bits = jnp.finfo(size.dtype).nmant
    exponent = jnp.maximum(size_bits(size) >> fraction_bits, 1)
    return lax.bitcast_convert_type(exponent << fraction_bits, size.dtype)


def normalized(a: Array) -> tuple[Array, Array, Array]:
    """Divides a by a power of two, so that its largest part is near 1.

    Also gives that power, and whether a is finite. If it is not, zeros stand in for it, on which an
    iteration ends at once.
    """
    largest = reductions.max(largest_part(a))
    unit, is_finite = power_of_two(largest), isfinite(largest)
    return where(is_finite, over_real(a, unit), 0), unit, is_finite
