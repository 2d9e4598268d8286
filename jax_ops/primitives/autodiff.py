"""The JVP and transpose of an op, from the partial derivatives in its record."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.interpreters import ad

from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Walk
from jax_ops.core.registry import call
from jax_ops.core.views import Layouts, Operand
from jax_ops.primitives.broadcasting import unbroadcast
from jax_ops.primitives.record import ElementwiseOp
from jax_ops.primitives.unview import unview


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
    return sharded_like(views.materialize(total), jax.typeof(result))


def pull_back(cotangent: Array, layout: Layout) -> Array:
    """Takes the cotangent of a view to its base, adding up where elements overlap."""
    if 0 in layout.shape:
        whole = sharding.reshard(cotangent, [None] * cotangent.ndim)
        return jnp.zeros_like(whole, shape=layout.base_shape)
    cotangent = unbroadcast(cotangent, layout.without_repeats().shape)
    moving, starts = [walk for walk in layout.walks if walk.axis is not None], list(layout.starts)
    cotangent = sharding.reshape(cotangent, [walk.length for walk in moving])
    for axis in sorted(layout.shared_axes):
        order = sorted(range(len(moving)), key=lambda k: moving[k].axis != axis)
        terms, length = views.view(cotangent).transpose(order), layout.base_shape[axis]
        cotangent = call("segment_sum", terms, views.positions(layout, axis), length)
        moving = [Walk(length, axis, 1), *(walk for walk in moving if walk.axis != axis)]
        starts[axis] = 0
    return unview(cotangent, Layout.of(layout.base_shape, moving, starts))


def sharded_like(x: Array, aval: Any) -> Array:
    """Where mesh axes are explicit, a tangent or cotangent must be sharded as its value is."""
    if jax.typeof(x).sharding.spec == aval.sharding.spec:
        return x
    resharded: Array = jax.reshard(
        x, aval.sharding.update(mesh=sharding.mesh_of([aval, jax.typeof(x)]))
    )
    return resharded


def operand_cotangent(cotangent: Array, base: Any, layout: Layout | None) -> Array:
    """Takes a cotangent of the result's shape to an operand that was viewed and broadcast."""
    if layout:
        summed = pull_back(cotangent, layout.broadcast_to(cotangent.shape))
    else:
        summed = unbroadcast(cotangent, base.aval.shape)
    return sharded_like(cast(summed, base.aval.dtype), base.aval)


def tangent_terms(
    op: ElementwiseOp,
    dtype: DType,
    result: Array,
    operands: Sequence[Operand],
    tangents: Sequence[Any],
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
        wanted = op.promoted_dtypes(dtype, operands)
        operands = [cast(x, to) for x, to in zip(operands, wanted, strict=True)]
    if op.additive and len(live) == len(op.linear) > 1:
        return [op.function(*(live.get(index, x) for index, x in enumerate(operands)))]
    return [
        partial(live[index], result, *operands)
        for index, partial in enumerate(op.partials)
        if partial and index in live
    ]


def transpose(
    op: ElementwiseOp, dtype: DType, cotangent: Any, bases: Sequence[Any], layouts: Layouts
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
