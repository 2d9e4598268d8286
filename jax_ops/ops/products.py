"""Matrix products: in the one order that docs/products.md describes, or exact."""

from __future__ import annotations  # So that help() shows the names of aliases.

from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jax_ops.core import dtypes, flags, promotion, sharding, views
from jax_ops.core.layout import Shape
from jax_ops.core.operands import check_supported, checked_operand
from jax_ops.core.registry import ORDERED
from jax_ops.core.views import ArrayOrView, Operand
from jax_ops.ops.define import INLINE, array_op
from jax_ops.primitives import exact_matmul
from jax_ops.primitives import matmul as product

__all__ = ["gemm", "matmul"]

_P = ParamSpec("_P")


def _jit(function: Callable[_P, Array]) -> Callable[_P, Array]:
    """`jax.jit` alone would lose the signature, for a type checker."""
    return jax.jit(function, static_argnames=("preferred_element_type", "exact"), inline=INLINE)


@array_op("products", ORDERED)
@_jit
def matmul(
    a: ArrayOrView,
    b: ArrayOrView,
    *,
    preferred_element_type: DTypeLike | None = None,
    exact: bool = False,
) -> Array:
    """The matrix product a @ b, with `jax.numpy.matmul`'s vectors, batches and dtypes.

    Each element is summed in the order of docs/products.md, which depends on the inner length
    alone. So a row has the same bits alone or in a batch, transposed or not. Floats narrower than
    float32 accumulate in float32, and are rounded once.

    Args:
      a: an array or a `View`, of shape (..., rows, inner) or (inner,).
      b: an array or a `View`, of shape (..., inner, columns) or (inner,). The batch axes broadcast.
      preferred_element_type: the result's dtype. By default it is the operands' promoted one.
      exact: if true, each element is instead the exact sum of its terms, rounded once. Then no
        padding with zeros, permutation or sharding of the inner axis changes a bit. On a CPU that
        takes about twice the time in float32, and three times in float64.
    """
    return _apply("matmul", [a, b], [], preferred_element_type, exact)


@array_op("products", ORDERED)
@_jit
def gemm(
    a: ArrayOrView,
    b: ArrayOrView,
    c: ArrayOrView | None = None,
    *,
    alpha: ArrayLike = 1,
    beta: ArrayLike = 1,
    preferred_element_type: DTypeLike | None = None,
    exact: bool = False,
) -> Array:
    """`alpha * a @ b + beta * c` in one call, with the product summed as `matmul` sums it.

    Args:
      a, b: the factors, as for `matmul`.
      c: an array or a `View` that broadcasts to the shape of the product; or None, to add nothing.
      alpha, beta: scalars, which may be traced. A `beta` of 0 ignores `c`, even its NaNs.
      preferred_element_type: the result's dtype. By default it is the operands' promoted one.
      exact: if true, each element is the exact value of the whole formula, rounded once.
    """
    if c is None:
        return _apply("gemm", [a, b], [alpha], preferred_element_type, exact)
    return _apply("gemm", [a, b, c], [alpha, beta], preferred_element_type, exact)


def _apply(
    name: str, given: Sequence[Any], given_scales: Sequence[Any], preferred: Any, exact: bool
) -> Array:
    """`given` holds a, b and any c; `given_scales` holds alpha and beta, if they are used."""
    arrays = [checked_operand(name, x) for x in given]
    scales = [checked_operand(name, x) for x in given_scales]
    a, b, *addends = arrays
    shape = _result_shape(name, a.shape, b.shape)
    for label, scale in zip(("alpha", "beta"), scales, strict=False):
        if scale.shape:
            raise ValueError(
                f"jax_ops.{name}: {label} must be a scalar, not of shape {scale.shape}"
            )
    if preferred is not None:
        preferred = jax.dtypes.canonicalize_dtype(preferred)
        check_supported(name, preferred)
    try:
        types = promotion.product(views.split(arrays)[0], views.split(scales)[0], preferred)
    except (TypeError, ValueError) as error:
        raise type(error)(f"jax_ops.{name}: {error}") from None

    # A vector becomes a row of a, or a column of b.
    rows = slice(None) if a.ndim > 1 else None
    columns = slice(None) if b.ndim > 1 else None
    operands: list[Operand] = [views.view(a)[..., rows, :], views.view(b)[..., columns]]
    if addends:
        flags.check_rank_promotion(name, [shape, addends[0].shape])
        operands += [_fitted(addends[0], shape)[..., rows, columns], *scales]
    elif scales:
        operands = product.scaled(*operands, *scales)
    multiply = exact_matmul.apply if exact and types[0] in dtypes.INEXACT else product.apply
    return sharding.reshape(multiply(operands, *types), shape)


def _result_shape(name: str, a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"jax_ops.{name}: needs vectors or matrices, not shapes {a} and {b}")
    if a[-1] != b[-2 if len(b) > 1 else 0]:
        raise TypeError(f"jax_ops.{name}: the inner lengths of shapes {a} and {b} differ")
    try:
        batch = jnp.broadcast_shapes(a[:-2], b[:-2])
    except (TypeError, ValueError):
        raise ValueError(
            f"jax_ops.{name}: the batch axes of shapes {a} and {b} do not broadcast"
        ) from None
    # A vector has no axis of rows, or of columns.
    rows = a[-2:-1]
    columns = b[-1:] if len(b) > 1 else ()
    return (*batch, *rows, *columns)


def _fitted(c: Operand, shape: Shape) -> views.View:
    """Checks that c broadcasts to the product's `shape`, and gives a view of c with that rank."""
    lengths = zip(reversed(c.shape), reversed(shape), strict=False)
    if c.ndim > len(shape) or any(have not in (1, wanted) for have, wanted in lengths):
        raise ValueError(
            f"jax_ops.gemm: c has shape {c.shape}, which does not broadcast to the result's {shape}"
        )
    return views.view(c)[(None,) * (len(shape) - c.ndim)]
