"""The 17 supported dtypes, in groups."""

from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np

DType: TypeAlias = np.dtype[Any]


def _group(*types: Any) -> tuple[DType, ...]:
    return tuple(np.dtype(t) for t in types)


BOOL, INT32, UINT8, FLOAT32, FLOAT64 = _group(bool, np.int32, np.uint8, np.float32, np.float64)

SIGNED = _group(np.int8, np.int16, np.int32, np.int64)
UNSIGNED = _group(np.uint8, np.uint16, np.uint32, np.uint64)
INTEGERS = SIGNED + UNSIGNED
NARROW = _group(jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.bfloat16, np.float16)
FLOATS = (*NARROW, FLOAT32, FLOAT64)
COMPLEX = _group(np.complex64, np.complex128)
INEXACT = FLOATS + COMPLEX
ALL = (BOOL, *INTEGERS, *INEXACT)


def accumulator(dtype: DType) -> DType:
    return FLOAT32 if dtype in NARROW else dtype
