"""Building complex numbers and taking them apart."""

import jax
from jax import Array

from jax_ops import dtypes, promotion
from jax_ops.define import Family, unchanged
from jax_ops.record import call

__all__ = ["complex", "conj", "conjugate", "imag", "real"]

_family = Family("complex", promote=promotion.common, linear=[0], additive=True)


# JAX pairs cotangents with tangents by Re(c t), with no conjugate: hence the signs.
def _imag_transpose(cotangent: Array, *_: object) -> Array:
    if jax.typeof(cotangent).dtype in dtypes.NARROW:  # The operand was real.
        return imag(cotangent)
    return complex(0.0, call("negative", cotangent))


complex = _family.binary(
    "complex",
    "The complex number x + iy, from float32 or float64 parts.",
    promote=promotion.inexact,
    refuses=dtypes.NARROW,
    partials=[lambda t, *_: complex(t, 0.0), lambda t, *_: complex(0.0, t)],
    linear=[0, 1],
    transposes=[lambda t, *_: real(t), lambda t, *_: call("negative", imag(t))],
)
real = _family.unary(
    "real", "The real part of x.", partials=[lambda t, *_: real(t)], transposes=[unchanged]
)
imag = _family.unary(
    "imag",
    "The imaginary part of x.",
    partials=[lambda t, *_: imag(t)],
    transposes=[_imag_transpose],
)
conj = conjugate = _family.unary(
    "conj", "The complex conjugate of x.", partials=[lambda t, *_: conj(t)]
)
