"""The primitive of `cumsum`, with its rules."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jax_ops import reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering import calls as lowering
from jax_ops.lowering import partition
from jax_ops.lowering.partition import Devices
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives import elementwise as primitive
from jax_ops.primitives import reduce as reduction

_GROUP = 16  # kScanGroup in xla_ffi/core/reduce_op.h.


def apply(x: Operand, axis: int, dtype: DType) -> Array:
    return primitive.bind(_CUMSUM, [x], axis=axis, dtype=dtype)


def _abstract_eval(base: Any, *, layouts: Layouts, axis: int, dtype: DType) -> Any:
    shape, spec = reduction.layout_of(base, layouts).shape, sharding.spec_of(base, layouts[0])
    return sharding.result("cumsum", [base], shape, spec, dtype=dtype, weak_type=False)


def _lower(
    on_gpu: bool, base: Array, *, devices: Devices, layouts: Layouts, axis: int, dtype: DType
) -> Any:
    def call_on(x: View, axis: int, split: int) -> Array:
        # A sum for each group of each level: 1/16 + 1/256 + ... of the elements.
        lengths = [n // (_GROUP - 1) if k == axis else n for k, n in enumerate(x.shape)]
        scratch = math.prod(lengths) * max(dtype.itemsize, 4) if on_gpu else None
        result, words = jax.ShapeDtypeStruct(x.shape, dtype), [axis, *x.layout.words()]
        return reduction.call_engine(
            "cumsum", targets.CUMSUM, [x.base], words, result, scratch, split
        )

    def on_shard(count: int, x: View) -> Array:
        if count == 1:
            return call_on(x, axis, 0)
        order, free = partition.free_first(x, [k for k in range(x.ndim) if k != axis])
        x = x.transpose([*order, axis])
        (spread,), split = partition.spread([x], free, count, other_rank=1)
        result = call_on(spread, spread.ndim - 1, split)
        return result.reshape(x.shape).transpose(np.argsort([*order, axis]))

    x = View(base, reduction.layout_of(base, layouts))
    return devices.run(on_shard, [x], [[None if k == axis else k for k in range(x.ndim)]])


def _lower_to_reference(base: Array, *, layouts: Layouts, axis: int, dtype: DType) -> Array:
    return reference.cumsum(views.rearrange(*views.join([base], layouts)), axis)


def _jvp(bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> tuple[Array, Any]:
    result = _CUMSUM.bind(*bases, **params)
    if result.dtype not in dtypes.INEXACT or autodiff.is_zero(tangents[0]):
        return result, autodiff.add_up([], result)
    return result, _CUMSUM.bind(*tangents, **params)


def _transpose(cotangent: Any, base: Any, *, layouts: Layouts, axis: int, dtype: DType) -> Any:
    """The cumulative sum from the other end."""
    if autodiff.is_zero(cotangent):
        return [None]
    summed = lax.rev(apply(lax.rev(cotangent, [axis]), axis, dtype), [axis])
    return [autodiff.operand_cotangent(summed, base, layouts[0])]


def _batch(
    bases: Sequence[Array], axes: Sequence[int], *, layouts: Layouts, axis: int, dtype: DType
) -> tuple[Array, int]:
    x, at = reduction.with_batch_axis(bases[0], layouts, axes[0])
    return apply(x, axis + (axis >= at), dtype), at


_CUMSUM = reduction.define("cumsum", _abstract_eval, _jvp, _batch)
lowering.register_functions(
    _CUMSUM,
    functools.partial(_lower, False),
    _lower_to_reference,
    cuda=functools.partial(_lower, True),
)
_CUMSUM.def_transpose(_transpose)
