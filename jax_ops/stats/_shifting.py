"""What the distributions share: the shift by `loc`, and the check that JAX can hold a count."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jax_ops.core import dtypes, promotion
from jax_ops.core.operands import checked_operand, promoted
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.arithmetic import subtract
from jax_ops.ops.casts import astype
from jax_ops.ops.predicates import equal, less, where


def shifted(
    op: Callable[..., Array], k: ArrayOrView, *parameters: ArrayOrView, loc: ArrayOrView
) -> Array:
    """op(k - loc, *parameters). If k and loc are integers, their difference is exact."""
    name = op.__name__
    for count in (k, *parameters[:-1], loc):
        _refuse_wrapping(name, count)
    if type(loc) in (int, float) and loc == 0:
        return op(k, *parameters)
    if isinstance(loc, float) and loc.is_integer() and abs(loc) < 2**31:
        loc = int(loc)
    k, loc, *others = operands = [checked_operand(name, x) for x in (k, loc, *parameters)]
    dtype, _ = promoted(name, promotion.inexact, operands)
    others[-1] = astype(others[-1], dtype)
    if k.dtype not in dtypes.INTEGERS or loc.dtype not in dtypes.INTEGERS:
        # A shorter float might round a count.
        k, loc = (astype(x, dtypes.FLOAT32 if dtype in dtypes.NARROW else dtype) for x in (k, loc))
        return astype(op(subtract(k, loc), *others), dtype)
    difference, is_negative = _unsigned_difference(k, loc)
    # The op sees 0 there, so that its parameters are still checked.
    result = op(where(is_negative, 0, difference), *others)
    return where(is_negative, where(equal(result, result), -math.inf, result), result)


def _unsigned_difference(k: Any, loc: Any) -> tuple[Array, Array]:
    """k - loc for integers of any dtypes, which is right unless negative; and where it is so."""
    bits = 8 * max(k.dtype.itemsize, loc.dtype.itemsize, 4)
    difference = subtract(astype(k, f"uint{bits}"), astype(loc, f"uint{bits}"))
    # Rounding keeps the order of integers that are far apart. For the others nothing has wrapped.
    rough_k, rough_loc = astype(k, dtypes.FLOAT32), astype(loc, dtypes.FLOAT32)
    is_just_below = less(astype(difference, f"int{bits}"), 0)
    return difference, where(equal(rough_k, rough_loc), is_just_below, less(rough_k, rough_loc))


def _refuse_wrapping(name: str, count: Any) -> None:
    """While x64 is off, JAX cuts NumPy's integers to 32 bits without a word."""
    if isinstance(count, np.ndarray | np.generic) and count.dtype in dtypes.INTEGERS:
        kept = jax.dtypes.canonicalize_dtype(count.dtype)
        if kept != count.dtype and not np.array_equal(count.astype(kept), count):
            raise OverflowError(
                f"jax_ops.{name}: a count is too large for {kept}; turn on jax_enable_x64"
            )
