"""Rules for comparisons, and what the default mode does about subnormals.

XLA's CPU takes a subnormal for zero. In the default mode it runs some primitives and we run others,
so a guard and the op that it guards may fall on either side, as in `where(x > 0, log(x), 0)`. They
must agree on whether x is zero. So wherever a result jumps at zero, our formula flushes too.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.fusion.rules.rule import Function, rule
from jax_ops.ops.arithmetic import absolute, multiply
from jax_ops.ops.complex import complex, imag, real
from jax_ops.ops.predicates import equal, greater, greater_equal, less, less_equal, not_equal, where

# XLA computes on float16 and float8 as float32, in which their subnormals are normal.
_FLUSHED = (np.dtype(jnp.bfloat16), dtypes.FLOAT32, dtypes.FLOAT64)


def _largest_subnormal(dtype: DType) -> Any:
    bits = np.array(jnp.finfo(dtype).smallest_normal, dtype).view(f"uint{8 * dtype.itemsize}")
    return (bits - bits.dtype.type(1)).view(dtype)


def flushed(x: Array) -> Array:
    """x as XLA's CPU reads it: a subnormal is a zero of the same sign."""
    if x.dtype in dtypes.COMPLEX:
        return complex(flushed(real(x)), flushed(imag(x)))
    if x.dtype not in _FLUSHED:
        return x
    return where(greater(absolute(x), _largest_subnormal(x.dtype)), x, multiply(x, 0))


def _comparison(name: str, op: Function, zero_as: int | None, mirrored: Function) -> None:
    """For x op y, which is y mirrored x.

    `zero_as` is the sign of the subnormal that can stand for a y of zero: x > 0 holds for XLA just
    where x exceeds the largest one. That costs no instruction.
    """

    def fast_formula(x: Array, y: Array, *, constants: Sequence[Any]) -> Any:
        if x.dtype not in _FLUSHED:
            return op(flushed(x), flushed(y))
        edge = _largest_subnormal(x.dtype)
        if any(known is not None and abs(float(known)) > float(edge) for known in constants):
            return op(x, y)
        if constants[1] == 0:
            return op(x, -edge if zero_as == -1 else edge) if zero_as else op(flushed(x), y)
        if constants[0] == 0:
            return mirrored(y, -edge if zero_as == 1 else edge) if zero_as else op(x, flushed(y))
        return op(flushed(x), flushed(y))

    rule(name, formula=lambda x, y: op(x, y), fast_formula=fast_formula, reads_constants=True)


_comparison("eq", equal, None, equal)
_comparison("ne", not_equal, None, not_equal)
_comparison("gt", greater, 1, less)
_comparison("le", less_equal, 1, greater_equal)
_comparison("lt", less, -1, greater)
_comparison("ge", greater_equal, -1, less_equal)
