"""Building complex numbers and taking them apart."""

from __future__ import annotations  # So that help() shows the names of aliases.

import math

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jax_ops.core import dtypes, promotion
from jax_ops.core.registry import EXACT, call
from jax_ops.ops.define import (
    DERIVATIVES,
    Binary,
    Family,
    Unary,
    documented_as,
    multiply_all,
    unchanged,
)
from jax_ops.ops.predicates import equal, where
from jax_ops.primitives import tangent
from jax_ops.primitives.record import elementwise_op

__all__ = ["angle", "complex", "conj", "conjugate", "imag", "real"]

_family = Family("complex", promote=promotion.common, linear=[0], additive=True)


# JAX pairs cotangents with tangents by Re(c t), with no conjugate: hence the signs.
def _imag_transpose(cotangent: Array, *_: object) -> Array:
    if cotangent.dtype in dtypes.NARROW:  # The operand was real.
        return imag(cotangent)
    return complex(0.0, call("negative", cotangent))


complex: Binary = _family.binary(
    "complex",
    "The complex number x + iy, from float32 or float64 parts.",
    promote=promotion.inexact,
    refuses=dtypes.NARROW,
    partials=[lambda t, *_: complex(t, 0.0), lambda t, *_: complex(0.0, t)],
    linear=[0, 1],
    transposes=[lambda t, *_: real(t), lambda t, *_: call("negative", imag(t))],
)
real: Unary = _family.unary(
    "real", "The real part of x.", partials=[lambda t, *_: real(t)], transposes=[unchanged]
)
imag: Unary = _family.unary(
    "imag",
    "The imaginary part of x.",
    partials=[lambda t, *_: imag(t)],
    transposes=[_imag_transpose],
)
conj: Unary = _family.unary("conj", "The complex conjugate of x.", partials=[lambda t, *_: conj(t)])
conjugate = conj


def _angle_tangent(t: Array, _: Array, z: Array) -> Array:
    return imag(call("divide", t, z) if jnp.iscomplexobj(z) else t)


_angle = Family("complex").unary(
    "angle",
    "`angle`, in radians.",
    promote=promotion.strong(promotion.default_float),
    bound=EXACT,
    partials=[_angle_tangent],
)


@documented_as("angle")
def angle(z: ArrayLike, deg: bool = False, *, inplace: int | None = None) -> Array:
    """The argument of z, atan2(imag(z), real(z)), in [-pi, pi].

    On the negative real axis it has the sign of the imaginary part.

    Args:
      z: an array or a scalar.
      deg: whether to give degrees. The rounded angle is then multiplied by 180 / pi, so the bounds
        below are those of the radians.
      inplace: the position of an operand whose buffer the result may reuse.
    """
    radians = _angle(z, inplace=inplace)
    return multiply_all(radians, 180 / math.pi) if deg else radians


def _abs_curvature(t: Array, slope: Array, z: Array) -> Array:
    """The slope is exp(-i angle(z)), which is not holomorphic."""
    turn = _angle_tangent(t, slope, where(equal(z, 0), 1, z))
    return multiply_all(slope, complex(0.0, call("negative", turn)))


Family(DERIVATIVES).unary(
    "abs_derivative",
    "conj(x) / |x| for a complex x, and 0 at 0.",
    reference=lambda z: jnp.conj(jnp.sign(z)),
    partials=[_abs_curvature],
)


def modulus_tangent(t: Array, z: Array) -> Array:
    """The change in |z| for a step t in a complex z."""
    return real(tangent.scale(t, elementwise_op("abs_derivative"), z))
