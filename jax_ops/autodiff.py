"""The JVP and transpose of an op, from the partial derivatives in its record."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad

from jax_ops import dtypes, views
from jax_ops.broadcasting import unbroadcast
from jax_ops.dtypes import DType
from jax_ops.layout import Layout, Walk
from jax_ops.record import Op, call
from jax_ops.views import Layouts, Operand


def is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero


def cast(x: Operand, dtype: DType) -> Any:
    return x if x.dtype == dtype else call("astype", x, dtype=dtype)


def add_up(terms: Sequence[Operand], result: Array) -> Any:
    """The tangent of `result`, as the sum of terms that broadcast to its shape."""
    if not terms:
        return ad.Zero(jax.typeof(result).to_tangent_aval())
    total = functools.reduce(functools.partial(call, "add"), terms)
    if total.shape != result.shape:  # As a view, so that our own sum transposes it.
        total = views.view(total).broadcast_to(result.shape)
    return views.materialize(total)


def pull_back(cotangent: Array, layout: Layout) -> Array:
    """Takes the cotangent of a view to its base, adding up where elements overlap."""
    if 0 in layout.shape:
        return jnp.zeros_like(cotangent, shape=layout.base_shape)
    kept_shape = tuple(1 if walk.axis is None else walk.length for walk in layout.walks)
    cotangent = unbroadcast(cotangent, kept_shape)
    moving = [walk for walk in layout.walks if walk.axis is not None]
    by_base_axis = {walk.axis: walk for walk in moving}
    if len(by_base_axis) < len(moving):
        indices = views.flat_indices(replace(layout, shape=kept_shape))
        size = math.prod(layout.base_shape)
        return call("segment_sum", cotangent, indices, size).reshape(layout.base_shape)

    # No element is read twice, so undoing the view only moves data.
    order = sorted(range(len(moving)), key=lambda k: moving[k].axis or 0)
    walks = [by_base_axis.get(axis, Walk(1, axis, 1)) for axis in range(len(layout.base_shape))]
    cotangent = cotangent.reshape([walk.length for walk in moving]).transpose(order)
    cotangent = cotangent.reshape([walk.length for walk in walks])
    padding = []
    for walk, start, length in zip(walks, layout.starts, layout.base_shape, strict=True):
        last = start + (walk.length - 1) * walk.step
        low, high = (start, last) if walk.step > 0 else (last, start)
        padding.append((low, length - 1 - high, abs(walk.step) - 1))
    forwards = lax.rev(cotangent, [axis for axis, walk in enumerate(walks) if walk.step < 0])
    return lax.pad(forwards, jnp.zeros((), cotangent.dtype), padding)


def sharded_like(cotangent: Array, aval: Any) -> Array:
    """Where mesh axes are explicit, a cotangent must be sharded as its operand is."""
    if jax.typeof(cotangent).sharding.spec == aval.sharding.spec:
        return cotangent
    resharded: Array = jax.sharding.reshard(cotangent, aval.sharding)
    return resharded


def operand_cotangent(cotangent: Array, base: Any, layout: Layout | None) -> Array:
    """Takes a cotangent of the result's shape to an operand that was viewed and broadcast."""
    if layout:
        summed = pull_back(cotangent, layout.broadcast_to(cotangent.shape))
    else:
        summed = unbroadcast(cotangent, base.aval.shape)
    return sharded_like(cast(summed, base.aval.dtype), base.aval)


def tangent_terms(
    op: Op, dtype: DType, result: Array, operands: Sequence[Operand], tangents: Sequence[Any]
) -> list[Operand]:
    """What each operand adds to the tangent of `result`, where `op` computes in `dtype`."""
    live = {
        index: cast(tangents[index], dtype)
        for index, partial in enumerate(op.partials)
        if partial and result.dtype in dtypes.INEXACT and not is_zero(tangents[index])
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


def transpose(
    op: Op, dtype: DType, cotangent: Any, bases: Sequence[Any], layouts: Layouts
) -> list[Array | None]:
    cotangent, *operands = views.join([cotangent, *bases], (None, *layouts))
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
        rule = (op.transposes or op.partials)[index]
        assert rule is not None
        scaled = rule(cotangent, None, *known)
        cotangents[index] = operand_cotangent(scaled, bases[index], layouts[index])
    return cotangents
