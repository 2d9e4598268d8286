"""The rule of `dot_general`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core import dtypes, promotion, sharding
from jax_ops.core.dtypes import DType
from jax_ops.fusion.rules.rule import Declined, defines
from jax_ops.ops.casts import astype
from jax_ops.ops.products import matmul
from jax_ops.primitives import exact_matmul
from jax_ops.primitives.autodiff import sharded_like


@defines(
    "dot_general", "preferred_element_type out_sharding", spells_shardings=True, is_product=True
)
def _dot_general(
    a: Array, b: Array, *, dimension_numbers: Any, precision: Any, result: Any, exact: bool
) -> Any:
    """One `matmul`, whose inner axis is the contracted ones, flattened in the order given."""
    a, b, total_dtype = follow_algorithm(a, b, precision, result.dtype)
    (a_inner, b_inner), (a_batch, b_batch) = dimension_numbers
    a_free = [axis for axis in range(a.ndim) if axis not in (*a_inner, *a_batch)]
    b_free = [axis for axis in range(b.ndim) if axis not in (*b_inner, *b_batch)]

    # Merging the free axes of a would gather it if several are sharded, so all but the last become
    # batch axes, along which b has length 1.
    a_outer, a_rows = a_free[:-1], a_free[-1:]
    a_leading = [[axis] for axis in (*a_batch, *a_outer)]
    b_leading = [*([axis] for axis in b_batch), *([] for _ in a_outer)]
    is_on_a_mesh = sharding.mesh_of([jax.typeof(a), jax.typeof(b)]).size > 1
    types = promotion.product([a, b], [], total_dtype)
    if exact and types[0] in dtypes.INEXACT and len(a_inner) > 1 and is_on_a_mesh:
        # An exact product can also sum over batch axes, and those stay sharded.
        a = merge_axes(a, [*a_leading, *([axis] for axis in a_inner[:-1]), a_rows, a_inner[-1:]])
        b = merge_axes(b, [*b_leading, *([axis] for axis in b_inner), b_free])
        product = exact_matmul.apply([a, b], *types, summed=tuple(range(-1 - len(a_inner), -2)))
    else:
        a = merge_axes(a, [*a_leading, a_rows, a_inner])
        b = merge_axes(b, [*b_leading, b_inner, b_free])
        product = matmul(a, b, preferred_element_type=total_dtype)
    return sharded_like(cast(sharding.reshape(product, result.shape), result.dtype), result)


def merge_axes(x: Array, groups: Any) -> Array:
    """x with one axis for each group of its axes. An empty group gives an axis of length 1."""
    shape = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return sharding.reshape(x.transpose([axis for group in groups for axis in group]), shape)


def cast(x: Array, dtype: Any) -> Array:
    return x if x.dtype == dtype else astype(x, dtype)


def follow_algorithm(
    a: Array, b: Array, precision: Any, result_dtype: DType
) -> tuple[Array, Array, DType]:
    """The operands as a product's `precision` reads them, and the dtype that it sums them to.

    A `lax.Precision` only permits shortcuts, which we do not take. Nor do we split operands into
    parts or shorten them to TensorFloat-32: those algorithms approximate a float32 product.
    """
    if isinstance(precision, lax.DotAlgorithm):
        a_dtype, b_dtype = precision.lhs_precision_type, precision.rhs_precision_type
        if precision.num_primitive_operations > 1:
            a_dtype = b_dtype = dtypes.FLOAT32
    elif isinstance(precision, lax.DotAlgorithmPreset):
        a_dtype, b_dtype = ((precision.supported_lhs_types or [x.dtype])[0] for x in (a, b))
        if precision.name.endswith(("_X3", "_X4", "_X6", "_X9")):
            a_dtype = b_dtype = dtypes.FLOAT32
    else:
        return a, b, result_dtype
    total_dtype = np.dtype(precision.accumulation_type or result_dtype)
    for dtype in (np.dtype(a_dtype), np.dtype(b_dtype), total_dtype):
        if dtype not in dtypes.ALL or jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise Declined(f"its algorithm {precision} needs {dtype}, which is off or unsupported")
    if jnp.iscomplexobj(a) and total_dtype not in dtypes.COMPLEX:
        raise Declined(f"its algorithm {precision} is for real numbers")
    return cast(a, a_dtype), cast(b, b_dtype), total_dtype
