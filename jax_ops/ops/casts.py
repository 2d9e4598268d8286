"""Conversion between dtypes."""

from __future__ import annotations  # So that help() shows the names of aliases.

import jax
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jax_ops.core import promotion
from jax_ops.core.dtypes import DType
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.define import Family, documented_as, unchanged
from jax_ops.primitives import elementwise
from jax_ops.primitives.record import elementwise_op

__all__ = ["astype"]


def _convert(x: ArrayOrView, *, dtype: DType, inplace: int | None = None) -> Array:
    return elementwise.apply(elementwise_op("astype"), [x], inplace, dtype)


_astype = Family("casts").define(
    "astype",
    "x as another dtype.",
    _convert,
    1,
    {"kernel": None, "promote": promotion.common, "partials": [unchanged], "linear": [0]},
    static=["dtype"],
)


@documented_as("astype")
def astype(x: ArrayOrView, dtype: DTypeLike | None, *, inplace: int | None = None) -> Array:
    """x as another dtype.

    A float truncates and saturates to an integer, and NaN becomes 0. Integers wrap to shorter ones.
    float8_e4m3fn has no infinity, so it overflows to NaN. A complex number loses its imaginary part
    to a real dtype.

    Args:
      x: an array, a scalar or a `View`.
      dtype: the result's. As in JAX, 64-bit dtypes mean their 32-bit ones unless x64 is on, and
        None means the default float.
      inplace: the position of an operand whose buffer the result may reuse.

    Accuracy:
      A float result is rounded once, to nearest with ties to even.
    """
    try:
        target = jax.dtypes.canonicalize_dtype(np.dtype(float if dtype is None else dtype))
    except TypeError as error:
        raise TypeError(f"jax_ops.astype: {error}") from None
    return _astype(x, dtype=target, inplace=inplace)
