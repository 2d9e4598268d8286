"""The primitives of `sum`, `mean`, `max` and `min`, with their rules.

They bind the base of one operand, and drop its `axes`. `dtype` is the result's.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive

from jax_ops import _native, reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout
from jax_ops.core.registry import call
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering import calls as lowering
from jax_ops.lowering import partition
from jax_ops.lowering.partition import Devices
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives import elementwise as primitive
from jax_ops.primitives.autodiff import cast, is_zero
from jax_ops.primitives.base import OpPrimitive

Axes = tuple[int, ...]

NAMES = ("sum", "mean", "max", "min")  # In the order of ReduceOp in xla_ffi/core/reduce_op.h.

# Blocks of a GPU share the terms of an output as far as this scratch allows.
_MOST_SCRATCH_BYTES = 4 << 20
_FEWEST_TERMS_TO_SHARE = 8192


def apply(name: str, x: Operand, axes: Axes, dtype: DType) -> Array:
    return primitive.bind(_PRIMITIVES[name], [x], axes=axes, dtype=dtype)


def define(
    name: str, abstract_eval: Callable[..., Any], jvp: Callable[..., Any], batch: Callable[..., Any]
) -> OpPrimitive:
    defined = OpPrimitive(f"jax_ops_{name}")
    defined.def_abstract_eval(abstract_eval)
    defined.def_jvp(jvp)
    defined.def_batching(batch)
    return defined


def layout_of(base: Any, layouts: Layouts) -> Layout:
    return layouts[0] or Layout.dense(base.shape)


def call_engine(
    name: str,
    target: str,
    operands: Sequence[Array],
    words: Sequence[int],
    result: jax.ShapeDtypeStruct,
    scratch_bytes: int | None,
    split: int = 0,
) -> Array:
    """A GPU's handlers allocate nothing, so their scratch is a second result."""
    scratch = [] if scratch_bytes is None else [jax.ShapeDtypeStruct((scratch_bytes,), np.uint8)]
    encoded = [_native.ENCODING_VERSION, *words]
    return lowering.custom_call(name, target, operands, encoded, [result, *scratch], split)


def scratch_for_sharing(size: int) -> int:
    if jax.export.is_symbolic_dim(size):
        return _MOST_SCRATCH_BYTES
    return 0 if size < _FEWEST_TERMS_TO_SHARE else min(size, _MOST_SCRATCH_BYTES)


def _without(values: Sequence[Any], axes: Axes) -> tuple[Any, ...]:
    return tuple(value for axis, value in enumerate(values) if axis not in axes)


def _abstract_eval(name: str, base: Any, *, layouts: Layouts, axes: Axes, dtype: DType) -> Any:
    shape = _without(layout_of(base, layouts).shape, axes)
    spec = _without(sharding.spec_of(base, layouts[0]), axes)
    return sharding.result(name, [base], shape, spec, dtype=dtype, weak_type=False)


def _lower(
    name: str,
    on_gpu: bool,
    base: Array,
    *,
    devices: Devices,
    layouts: Layouts,
    axes: Axes,
    dtype: DType,
) -> Any:
    x = View(base, layout_of(base, layouts))
    kept = _without(range(x.ndim), axes)

    def call_on(x: View, split: int) -> Array:
        shape, lengths = x.shape[: x.ndim - len(axes)], x.shape[x.ndim - len(axes) :]
        return call_engine(
            name,
            targets.REDUCE,
            [x.base, jnp.zeros((0, *lengths), bool)],
            [NAMES.index(name), *x.layout.words()],
            jax.ShapeDtypeStruct(shape, dtype),
            scratch_for_sharing(x.size) if on_gpu else None,
            split,
        )

    def on_shard(count: int, x: View) -> Array:
        if count == 1:
            return call_on(x, 0)
        order, free = partition.free_first(x, range(len(kept)))
        x = x.transpose([*order, *range(len(kept), x.ndim)])
        (spread,), split = partition.spread([x], free, count, 1 + len(axes))
        return call_on(spread, split).reshape(x.shape[: len(kept)]).transpose(np.argsort(order))

    matches = [*range(len(kept)), *[None] * len(axes)]
    return devices.run(on_shard, [x.transpose([*kept, *axes])], [matches])


def _lower_to_reference(
    name: str, base: Array, *, layouts: Layouts, axes: Axes, dtype: DType
) -> Array:
    x = views.rearrange(*views.join([base], layouts))
    result: Array = getattr(reference, name)(x, axes, *[dtype] * (name in ("sum", "mean")))
    return result


def _jvp(
    name: str, bases: Sequence[Array], tangents: Sequence[Any], **params: Any
) -> tuple[Array, Any]:
    result = _PRIMITIVES[name].bind(*bases, **params)
    (x,), (tangent,) = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
    axes, dtype = params["axes"], params["dtype"]
    if is_zero(tangent) or dtype not in dtypes.INEXACT:
        return result, autodiff.add_up([], result)
    if name in ("sum", "mean"):
        return result, apply(name, tangent, axes, dtype)

    # Ties share equally. If the result is NaN, so do the NaNs that made it so.
    wins = call("logical_or", call("equal", x, lax.expand_dims(result, axes)), call("isnan", x))
    wide = dtypes.accumulator(dtype)
    total = apply("sum", call("where", wins, tangent, 0), axes, wide)
    return result, cast(call("divide", total, apply("sum", wins, axes, wide)), dtype)


def _transpose(
    name: str, cotangent: Any, base: Any, *, layouts: Layouts, axes: Axes, dtype: DType
) -> list[Array | None]:
    (cotangent,) = views.join([cotangent], (None,))
    if is_zero(cotangent):
        return [None]
    aval, layout = base.aval, layout_of(base.aval, layouts)
    if name == "mean":
        wide = jnp.promote_types(dtypes.accumulator(dtype), dtypes.accumulator(aval.dtype))
        count = math.prod(layout.shape[axis] for axis in axes)
        divisor = jnp.asarray(count if jax.export.is_symbolic_dim(count) else float(count), wide)
        cotangent = call("divide", cast(cotangent, wide), divisor)
    kept = _without(range(len(layout.shape)), axes)
    like = sharding.named(aval.sharding.mesh, sharding.spec_of(aval, layouts[0]))
    cotangent = cotangent if layouts[0] else cast(cotangent, aval.dtype)
    spread = lax.broadcast_in_dim(cotangent, layout.shape, kept, out_sharding=like)
    return [autodiff.operand_cotangent(spread, base, layouts[0])]


def with_batch_axis(base: Array, layouts: Layouts, batch_axis: int) -> tuple[Operand, int]:
    """The operand of a batching rule, and where its batch axis is. A plain array stays plain."""
    return (views.batched(base, layouts[0], batch_axis), 0) if layouts[0] else (base, batch_axis)


def _batch(
    name: str,
    bases: Sequence[Array],
    batch_axes: Sequence[int],
    *,
    layouts: Layouts,
    axes: Axes,
    dtype: DType,
) -> tuple[Array, int]:
    x, at = with_batch_axis(bases[0], layouts, batch_axes[0])
    shifted = tuple(axis + (axis >= at) for axis in axes)
    return apply(name, x, shifted, dtype), at - sum(axis < at for axis in axes)


def _define(name: str) -> Primitive:
    def named(rule: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
        return functools.partial(rule, name, *arguments)

    defined = define(name, named(_abstract_eval), named(_jvp), named(_batch))
    lowering.register_functions(
        defined, named(_lower, False), named(_lower_to_reference), cuda=named(_lower, True)
    )
    if name in ("sum", "mean"):
        defined.def_transpose(named(_transpose))
    return defined


_PRIMITIVES = {name: _define(name) for name in NAMES}
