"""Elementwise calls, and the primitive of each elementwise op.

Such a primitive takes arrays of any dtypes, whose `layouts` broadcast. Its `dtype` parameter is
what they are promoted to; that happens inside the call, since XLA's casts flush subnormals.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from jax_ops.core import dtypes, flags, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.operands import check_supported, checked_operand, promoted
from jax_ops.core.views import Layouts, View
from jax_ops.lowering import calls, platforms
from jax_ops.lowering.calls import Encoded
from jax_ops.native import targets
from jax_ops.native.program import Program
from jax_ops.primitives import autodiff, broadcasting
from jax_ops.primitives.kind import Kind, Signature, layout_of
from jax_ops.primitives.record import ElementwiseOp

# jax.numpy refuses these in 8-bit floats, where going through float32 is exact.
_WITHOUT_FLOAT8_TWIN = {"copysign", "signbit"}


class Elementwise(Kind):
    """A call that runs a program on each element of its operands, which broadcast."""

    target = targets.ELEMENTWISE

    def emit(self, program: Program, inputs: Sequence[int], /, *_: Any, **params: Any) -> int:
        """Adds its instructions to a program, and gives the result's value, in any dtype."""
        raise NotImplementedError

    def signature(self, shapes: Sequence[Shape], /, *_: Any, **params: Any) -> Signature:
        shape = broadcasting.broadcast_shapes(self.name, shapes)
        return Signature(shape, [range(len(shape))] * len(shapes), must_agree=range(len(shapes)))

    def encode(self, operands: Sequence[View], /, *_: Any, **params: Any) -> Encoded:
        program = Program([x.dtype for x in operands])
        dtype = self.result_type([x.base for x in operands], **params)[0]
        result = program.cast(self.emit(program, range(len(operands)), **params), dtype)
        inplace, input_order = params.get("inplace"), params.get("input_order")
        words = program.words([result], [x.layout.words() for x in operands], input_order)
        aliases = {} if inplace is None else {inplace: 0}
        return Encoded(words, aliases=aliases, input_order=input_order)

    def batch(
        self, bases: Sequence[Array], axes: Sequence[Any], /, layouts: Layouts, **params: Any
    ) -> tuple[Array, int]:
        operands, at = broadcasting.align_batch_axes(bases, layouts, axes)
        if params.get("inplace") is not None and axes[params["inplace"]] != at:
            params["inplace"] = None  # That buffer does not have the shape of the batch of results.
        return self.apply(operands, **params), at

    def lower(self, ctx: Any, *operands: Any, layouts: Layouts, **params: Any) -> Any:
        """These are most of a program's calls. On one device they skip tracing, which is slow."""
        if sharding.device_count(ctx) > 1:
            return super().lower(ctx, *operands, layouts=layouts, **params)
        platforms.refuse_reducer_body(self.primitive)
        shape = ctx.avals_out[0].shape
        described = [
            View(aval, layout_of(aval, layout).broadcast_to(shape))
            for aval, layout in zip(ctx.avals_in, layouts, strict=True)
        ]
        encoded = self.encode(described, **params)
        return calls.lower_call(ctx, self.target, operands, encoded.words, encoded.aliases)


class _OfRecord(Elementwise):
    """The primitive of one op, whose record gives its dtypes and derivatives."""

    def __init__(self, op: ElementwiseOp) -> None:
        super().__init__(op.name)
        self._op = op

    def emit(self, program: Program, inputs: Sequence[int], /, dtype: DType, **_: Any) -> int:
        return program.apply(self._op.kernel, inputs, dtype) if self._op.kernel else inputs[0]

    def reference(self, *arrays: Array, dtype: DType, **_: Any) -> Array:
        op = self._op
        wanted = op.promoted_dtypes(dtype, arrays)
        converted = [_plain_cast(x, to) for x, to in zip(arrays, wanted, strict=True)]
        if not op.kernel:
            return converted[0]
        if dtype in dtypes.NARROW and dtype.itemsize == 1 and op.name in _WITHOUT_FLOAT8_TWIN:
            wide = op.reference(*(x.astype(dtypes.FLOAT32) for x in converted))
            return wide.astype(op.result_dtype(dtype))
        return op.reference(*converted)

    def result_type(
        self, avals: Sequence[Any], /, dtype: DType, weak_type: bool, **_: Any
    ) -> tuple[DType, bool]:
        result_dtype = self._op.result_dtype(dtype)
        return result_dtype, weak_type and result_dtype != dtypes.BOOL

    def abstract_eval(self, *avals: Any, layouts: Layouts, **params: Any) -> Any:
        result = super().abstract_eval(*avals, layouts=layouts, **params)
        if params["inplace"] is not None:
            _check_inplace(self.name, params["inplace"], avals, layouts, result)
        return result

    def jvp(self, bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = self.primitive.bind(*bases, **params)
        operands, tangents = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
        terms = autodiff.tangent_terms(self._op, params["dtype"], result, operands, tangents)
        return result, autodiff.add_up(terms, result)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        return autodiff.transpose(self._op, params["dtype"], cotangent, bases, params["layouts"])


# Made on first use, since importing must be quick.
kind_of = functools.cache(_OfRecord)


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
    return kind_of(op).apply(operands, dtype=computed, weak_type=weak_type, inplace=inplace)


def _plain_cast(x: Array, dtype: DType) -> Array:
    """JAX means to refuse to drop an imaginary part unasked."""
    drops_imaginary = x.dtype in dtypes.COMPLEX and dtype not in (*dtypes.COMPLEX, dtypes.BOOL)
    return (x.real if drops_imaginary else x).astype(dtype)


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
