"""The twins of the products."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jax_ops.core import dtypes, promotion


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    preferred_element_type: DTypeLike | None = None,
    exact: bool = False,
) -> Array:
    """`jax.numpy` has no exact products, so `exact` changes nothing here or in `gemm`."""
    return jnp.matmul(a, b, preferred_element_type=preferred_element_type)


def gemm(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    alpha: ArrayLike = 1,
    beta: ArrayLike = 1,
    preferred_element_type: DTypeLike | None = None,
    exact: bool = False,
) -> Array:
    arrays, scales = ([a, b], [alpha]) if c is None else ([a, b, c], [alpha, beta])
    if preferred_element_type is not None:
        preferred_element_type = jax.dtypes.canonicalize_dtype(preferred_element_type)
    dtype, result_dtype, _ = promotion.product(arrays, scales, preferred_element_type)
    operands = [a, b, 0, alpha, 0] if c is None else [a, b, c, alpha, beta]
    return promoted_product(operands, dtype).astype(result_dtype)


def promoted_product(operands: Sequence[ArrayLike], dtype: dtypes.DType) -> Array:
    """Of (a, b), or of (a, b, c, alpha, beta), in the dtype that accumulates `dtype`."""
    wide = dtypes.accumulator(dtype)
    a, b, *addends = (jnp.astype(x, dtype) for x in operands[:3])
    total = jnp.matmul(a, b, precision="highest", preferred_element_type=wide)
    if not addends:
        return total
    c, alpha, beta = (jnp.astype(x, wide) for x in (*addends, *operands[3:]))
    return alpha * total + beta * jnp.where((beta == 0) & ~jnp.isfinite(c), jnp.zeros_like(c), c)
