"""Roots of unity from our own sine and cosine, and complex arithmetic on separate parts."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.ops.arithmetic import add, fma, multiply, negative, subtract
from jax_ops.ops.complex import complex, imag, real
from jax_ops.ops.trigonometric import cos, sin

_PI = Fraction("3.14159265358979323846264338327950288419716939937510")


class Parts(NamedTuple):
    """A complex array as two real ones, in which turning by a quarter costs nothing."""

    real: Array
    imag: Array

    @classmethod
    def of(cls, z: Array) -> "Parts":
        return cls(real(z), imag(z))

    def joined(self) -> Array:
        return complex(self.real, self.imag)

    def map(self, function: Callable[[Array], Array]) -> "Parts":
        return Parts(function(self.real), function(self.imag))

    def plus(self, other: "Parts") -> "Parts":
        return Parts(add(self.real, other.real), add(self.imag, other.imag))

    def minus(self, other: "Parts") -> "Parts":
        return Parts(subtract(self.real, other.real), subtract(self.imag, other.imag))

    def plus_i_times(self, other: "Parts") -> "Parts":
        return Parts(subtract(self.real, other.imag), add(self.imag, other.real))

    def minus_i_times(self, other: "Parts") -> "Parts":
        return Parts(add(self.real, other.imag), subtract(self.imag, other.real))

    def plus_scaled(self, other: "Parts", scale: Array) -> "Parts":
        return Parts(fma(other.real, scale, self.real), fma(other.imag, scale, self.imag))

    def times(self, factor: "Parts") -> "Parts":
        """Our complex `multiply` works in float64, which a fast transform cannot afford."""
        return Parts(
            fma(self.real, factor.real, negative(multiply(self.imag, factor.imag))),
            fma(self.imag, factor.real, multiply(self.real, factor.imag)),
        )

    def conjugate(self) -> "Parts":
        return Parts(self.real, negative(self.imag))

    def swapped(self) -> "Parts":
        return Parts(self.imag, self.real)


def concatenate(pieces: list[Parts], axis: int) -> Array:
    return lax.concatenate([piece.joined() for piece in pieces], axis)


def roots_at(k: Array, n: int, dtype: Any) -> Parts:
    """exp(-2 pi i k / n), in parts of this dtype. Each k is in [0, n), and can hold 4.5 n."""
    quarters = lax.div(4 * k + n // 2, np.array(n, k.dtype))
    cosine, sine = _cosine_and_sine(4 * k - quarters * n, n, dtype)
    is_odd = (quarters & 1) == 1
    x, y = lax.select(is_odd, sine, cosine), lax.select(is_odd, cosine, sine)
    return Parts(
        lax.select(((quarters + 1) & 2) == 2, negative(x), x),
        lax.select((quarters & 2) == 2, y, negative(y)),
    )


def all_roots(n: int, dtype: Any) -> Array:
    """`roots_at` for every k. Where it can, it computes one quarter of the circle and turns it."""
    if n % 4:
        return roots_at(jnp.arange(n), n, dtype).joined()
    first = roots_at(jnp.arange(n // 4), n, dtype)
    third = first.map(negative)
    second, fourth = Parts(first.imag, third.real), Parts(third.imag, first.real)
    return concatenate([first, second, third, fourth], 0)


def _cosine_and_sine(steps: Array, n: int, dtype: Any) -> tuple[Array, Array]:
    """Of `steps * pi / (2 n)`. The angle is found to twice the precision, in the dtype alone."""
    step = _PI / (2 * n)
    step_high = np.array(float(step), dtype)
    step_low = np.array(float(step - Fraction(float(step_high))), dtype)
    count = lax.convert_element_type(steps, dtype)
    angle = multiply(count, step_high)
    rest = fma(count, step_low, fma(count, step_high, negative(angle)))
    if n // 2 > 2 ** (jnp.finfo(dtype).nmant + 1):  # The count itself may have been rounded.
        lost = steps - lax.convert_element_type(count, steps.dtype)
        rest = fma(lax.convert_element_type(lost, dtype), step_high, rest)
    cosine, sine = cos(angle), sin(angle)
    return fma(negative(rest), sine, cosine), fma(rest, cosine, sine)
