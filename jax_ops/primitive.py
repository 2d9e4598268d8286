"""Makes an op's JAX primitive from its record.

A primitive takes operands of any dtypes and of shapes that broadcast. Its `dtype` parameter is
what they are promoted to; that happens inside the call, since XLA's casts flush subnormals.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, xla

from jax_ops import autodiff, broadcasting, dtypes, lowering
from jax_ops.dtypes import DType
from jax_ops.program import Program
from jax_ops.record import Op


def broadcasting_primitive(name: str, abstract_eval: Callable[..., Any]) -> Primitive:
    primitive = Primitive(f"jax_ops_{name}")
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(abstract_eval)

    def batch(operands: Sequence[Array], axes: Sequence[int | None], **params: Any) -> Any:
        if params.get("inplace") is not None and axes[params["inplace"]] is None:
            params["inplace"] = None  # One buffer cannot hold a batch of results.
        aligned, axis = broadcasting.align_batch_axes(operands, axes)
        return primitive.bind(*aligned, **params), axis

    batching.primitive_batchers[primitive] = batch
    return primitive


@functools.cache
def primitive_of(op: Op) -> Primitive:
    def abstract_eval(*avals: Any, dtype: DType, weak_type: bool, inplace: int | None) -> Any:
        result_dtype = op.result_dtype(dtype)
        weak_result = weak_type and result_dtype != dtypes.BOOL
        result = broadcasting.result_aval(op.name, avals, result_dtype, weak_result)
        if inplace is not None:
            _check_inplace(op.name, inplace, avals, result)
        return result

    def emit(program: Program, inputs: Sequence[int], *, dtype: DType, weak_type: bool) -> int:
        return program.apply(op.kernel, inputs, dtype) if op.kernel else inputs[0]

    def reference(*operands: Array, dtype: DType, weak_type: bool) -> Array:
        wanted = op.operand_dtypes(dtype)
        promoted = [x.astype(to) for x, to in zip(operands, wanted, strict=True)]
        return op.reference(*promoted) if op.kernel else promoted[0]

    def jvp(operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = primitive.bind(*operands, **params)
        terms = autodiff.tangent_terms(op, params["dtype"], result, operands, tangents)
        return result, autodiff.add_up(terms, result)

    def transpose(cotangent: Any, *operands: Any, dtype: DType, **_: Any) -> Any:
        return autodiff.transpose(op, dtype, cotangent, operands)

    primitive = broadcasting_primitive(op.name, abstract_eval)
    lowering.register(primitive, emit, reference)
    ad.primitive_jvps[primitive] = jvp
    ad.primitive_transposes[primitive] = transpose
    return primitive


def apply(op: Op, operands: Sequence[Any], inplace: int | None, dtype: Any = None) -> Array:
    """Checks and promotes traced operands, and binds the primitive. Only `astype` has a `dtype`."""
    operands = [checked_operand(op.name, x) for x in operands]
    try:
        promoted, weak_type = op.promote(operands) if dtype is None else (np.dtype(dtype), False)
    except ValueError as error:  # JAX will not mix these dtypes.
        raise type(error)(f"jax_ops.{op.name}: {error}") from None
    _check_supported(op.name, promoted)
    if not op.accepts(promoted):
        accepted = ", ".join(dtype.name for dtype in op.dtypes)
        raise TypeError(f"jax_ops.{op.name}: does not accept {promoted}; it computes in {accepted}")
    result: Array = primitive_of(op).bind(
        *broadcasting.vary_alike(operands), dtype=promoted, weak_type=weak_type, inplace=inplace
    )
    return result


def checked_operand(name: str, x: Any) -> Array:
    if not isinstance(x, Array | np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"jax_ops.{name}: needs arrays or scalars, not {type(x).__name__}")
    array = x if isinstance(x, Array) else jnp.asarray(x)  # Untraced only if `jit` is disabled.
    _check_supported(name, array.dtype)
    return array


def _check_supported(name: str, dtype: Any) -> None:
    if jax.dtypes.issubdtype(dtype, jax.dtypes.extended) or dtype not in dtypes.ALL:
        supported = ", ".join(dtype.name for dtype in dtypes.ALL)
        raise TypeError(f"jax_ops.{name}: {dtype} is not supported; the dtypes are {supported}")


def _check_inplace(name: str, inplace: int, avals: Sequence[Any], result: Any) -> None:
    if type(inplace) is not int or not 0 <= inplace < len(avals):
        raise ValueError(
            f"jax_ops.{name}: inplace must be an operand's index, from 0 to {len(avals) - 1}, "
            f"not {inplace!r}"
        )
    operand = avals[inplace]
    if (operand.shape, operand.dtype) != (result.shape, result.dtype):
        raise ValueError(
            f"jax_ops.{name}: operand {inplace} is {operand.str_short()}, so it cannot hold the "
            f"result, {result.str_short()}, in place"
        )
