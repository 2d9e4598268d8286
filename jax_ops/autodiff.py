"""The JVP and transpose of an op, from the partial derivatives in its record."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.interpreters import ad

from jax_ops import dtypes
from jax_ops.broadcasting import unbroadcast
from jax_ops.dtypes import DType
from jax_ops.record import Op, call


def is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero or jax.typeof(tangent).dtype == jax.dtypes.float0


def cast(x: Array, dtype: DType) -> Array:
    return x if jax.typeof(x).dtype == dtype else call("astype", x, dtype=dtype)


def add_up(terms: Sequence[Array], result: Array) -> Any:
    """The tangent of `result`, as the sum of terms that broadcast to its shape."""
    aval = jax.typeof(result)
    if not terms:
        return ad.Zero(aval.to_tangent_aval())
    return jnp.broadcast_to(functools.reduce(functools.partial(call, "add"), terms), aval.shape)


def tangent_terms(
    op: Op, dtype: DType, result: Array, operands: Sequence[Array], tangents: Sequence[Any]
) -> list[Array]:
    """What each operand adds to the tangent of `result`, where `op` computes in `dtype`."""
    live = {
        index: cast(tangents[index], dtype)
        for index, partial in enumerate(op.partials)
        if partial and jax.typeof(result).dtype in dtypes.INEXACT and not is_zero(tangents[index])
    }
    if not live:
        return []
    if op.kernel:  # `astype` would be differentiated in terms of itself.
        operands = [cast(x, to) for x, to in zip(operands, op.operand_dtypes(dtype), strict=True)]
    if op.additive and len(live) == len(op.linear) > 1:
        return [op.function(*(live.get(index, x) for index, x in enumerate(operands)))]
    return [
        partial(live[index], result, *operands)
        for index, partial in enumerate(op.partials)
        if partial and index in live
    ]


def transpose(op: Op, dtype: DType, cotangent: Any, operands: Sequence[Any]) -> list[Array | None]:
    unknown = [index for index, x in enumerate(operands) if ad.is_undefined_primal(x)]
    if not set(unknown) <= set(op.linear) or (len(unknown) > 1 and not op.additive):
        raise ValueError(f"jax_ops.{op.name}: it is not linear in operands {unknown}")
    cotangents: list[Array | None] = [None] * len(operands)
    if is_zero(cotangent):
        return cotangents
    known = [
        None if index in unknown else cast(x, to)
        for index, (x, to) in enumerate(zip(operands, op.operand_dtypes(dtype), strict=True))
    ]
    for index in unknown:
        rule, aval = (op.transposes or op.partials)[index], operands[index].aval
        assert rule is not None
        cotangents[index] = cast(unbroadcast(rule(cotangent, None, *known), aval.shape), aval.dtype)
    return cotangents
