"""Makes an op's JAX primitive from its record.

A primitive takes arrays of any dtypes, whose `layouts` broadcast. Its `dtype` parameter is what
they are promoted to; that happens inside the call, since XLA's casts flush subnormals.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array
from jax.extend.core import Primitive

from jax_ops.core import dtypes, flags, promotion, views
from jax_ops.core.dtypes import DType
from jax_ops.core.views import Layouts, Operand
from jax_ops.lowering import calls as lowering
from jax_ops.native.program import Program
from jax_ops.primitives import autodiff, broadcasting
from jax_ops.primitives.base import OpPrimitive
from jax_ops.primitives.record import ElementwiseOp


def bind(primitive: Primitive, operands: Sequence[Operand], **params: Any) -> Array:
    bases, layouts = views.split(operands)
    result: Array = primitive.bind(*broadcasting.vary_alike(bases), layouts=layouts, **params)
    return result


# jax.numpy refuses these in 8-bit floats, where going through float32 is exact.
_WITHOUT_FLOAT8_TWIN = {"copysign", "signbit"}


def broadcasting_primitive(name: str, abstract_eval: Callable[..., Any]) -> OpPrimitive:
    primitive = OpPrimitive(f"jax_ops_{name}")
    primitive.def_abstract_eval(abstract_eval)

    def batch(
        bases: Sequence[Array], axes: Sequence[int | None], *, layouts: Layouts, **params: Any
    ) -> Any:
        aligned, axis = broadcasting.align_batch_axes(bases, layouts, axes)
        if params.get("inplace") is not None and axes[params["inplace"]] != axis:
            params["inplace"] = None  # That buffer does not have the shape of the batch of results.
        return bind(primitive, aligned, **params), axis

    primitive.def_batching(batch)
    return primitive


@functools.cache
def primitive_of(op: ElementwiseOp) -> Primitive:
    def abstract_eval(
        *avals: Any, layouts: Layouts, dtype: DType, weak_type: bool, inplace: int | None
    ) -> Any:
        result_dtype = op.result_dtype(dtype)
        weak_result = weak_type and result_dtype != dtypes.BOOL
        result = broadcasting.result_aval(op.name, avals, layouts, result_dtype, weak_result)
        if inplace is not None:
            _check_inplace(op.name, inplace, avals, layouts, result)
        return result

    def emit(program: Program, inputs: Sequence[int], *, dtype: DType, weak_type: bool) -> int:
        return program.apply(op.kernel, inputs, dtype) if op.kernel else inputs[0]

    def reference(*operands: Array, dtype: DType, weak_type: bool) -> Array:
        wanted = op.promoted_dtypes(dtype, operands)
        converted = [_plain_cast(x, to) for x, to in zip(operands, wanted, strict=True)]
        if not op.kernel:
            return converted[0]
        if dtype in dtypes.NARROW and dtype.itemsize == 1 and op.name in _WITHOUT_FLOAT8_TWIN:
            wide = op.reference(*(x.astype(dtypes.FLOAT32) for x in converted))
            return wide.astype(op.result_dtype(dtype))
        return op.reference(*converted)

    def jvp(bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = primitive.bind(*bases, **params)
        operands, tangents = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
        terms = autodiff.tangent_terms(op, params["dtype"], result, operands, tangents)
        return result, autodiff.add_up(terms, result)

    def transpose(cotangent: Any, *bases: Any, layouts: Layouts, dtype: DType, **_: Any) -> Any:
        return autodiff.transpose(op, dtype, cotangent, bases, layouts)

    primitive = broadcasting_primitive(op.name, abstract_eval)
    lowering.register(primitive, emit, reference)
    primitive.def_jvp(jvp)
    primitive.def_transpose(transpose)
    return primitive


def apply(
    op: ElementwiseOp, operands: Sequence[Any], inplace: int | None, dtype: Any = None
) -> Array:
    """Checks and promotes traced operands, and binds the primitive. Only `astype` has a `dtype`."""
    operands = [checked_operand(op.name, x) for x in operands]
    if dtype is None:
        computed, weak_type = promoted(op.name, op.promote, operands)
    else:
        computed, weak_type = np.dtype(dtype), False
    check_supported(op.name, computed)
    if not op.accepts(computed):
        accepted = ", ".join(dtype.name for dtype in op.dtypes)
        raise TypeError(f"jax_ops.{op.name}: does not accept {computed}; it computes in {accepted}")
    if op.name != "where":  # `jax.numpy.where` broadcasts whatever the flag says.
        flags.check_rank_promotion(op.name, [x.shape for x in operands])
    return bind(primitive_of(op), operands, dtype=computed, weak_type=weak_type, inplace=inplace)


def promoted(name: str, rule: promotion.Rule, operands: Sequence[Any]) -> promotion.Promoted:
    try:
        return rule([x.base if isinstance(x, views.View) else x for x in operands])
    except ValueError as error:  # JAX will not mix these dtypes.
        raise type(error)(f"jax_ops.{name}: {error}") from None


def checked_operand(name: str, x: Any) -> Operand:
    operand = views.as_operand(name, x)
    check_supported(name, operand.dtype)
    return operand


def _plain_cast(x: Array, dtype: DType) -> Array:
    """JAX means to refuse to drop an imaginary part unasked."""
    drops_imaginary = x.dtype in dtypes.COMPLEX and dtype not in (*dtypes.COMPLEX, dtypes.BOOL)
    return (x.real if drops_imaginary else x).astype(dtype)


def check_supported(name: str, dtype: Any) -> None:
    if not isinstance(dtype, np.dtype) or dtype not in dtypes.ALL:
        supported = ", ".join(dtype.name for dtype in dtypes.ALL)
        raise TypeError(f"jax_ops.{name}: {dtype} is not supported; the dtypes are {supported}")


def _check_inplace(
    name: str, inplace: int, avals: Sequence[Any], layouts: Layouts, result: Any
) -> None:
    if type(inplace) is not int or not 0 <= inplace < len(avals):
        raise ValueError(
            f"jax_ops.{name}: inplace must be an operand's index, from 0 to {len(avals) - 1}, "
            f"not {inplace!r}"
        )
    if layouts[inplace]:
        raise ValueError(
            f"jax_ops.{name}: operand {inplace} is a view, so it cannot be overwritten"
        )
    operand = avals[inplace]
    if (operand.shape, operand.dtype) != (result.shape, result.dtype):
        raise ValueError(
            f"jax_ops.{name}: operand {inplace} is {operand.str_short()}, so it cannot hold the "
            f"result, {result.str_short()}, in place"
        )
