"""The primitive of `cumsum`, with its rules."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array, lax
from jax.interpreters import ad

from jax_ops import autodiff, dtypes, lowering, primitive, reduction, reference, targets, views
from jax_ops.broadcasting import replicated
from jax_ops.dtypes import DType
from jax_ops.views import Layouts, Operand

_GROUP = 16  # kScanGroup in xla_ffi/core/reduce_op.h.


def apply(x: Operand, axis: int, dtype: DType) -> Array:
    return primitive.bind(_CUMSUM, [x], axis=axis, dtype=dtype)


def _abstract_eval(base: Any, *, layouts: Layouts, axis: int, dtype: DType) -> Any:
    aval = replicated(base, layouts[0].shape) if layouts[0] else base
    return aval.update(dtype=dtype, weak_type=False)


def _lower(on_gpu: bool, base: Array, *, layouts: Layouts, axis: int, dtype: DType) -> Array:
    layout = reduction.layout_of(base, layouts)
    # A sum for each group of each level: 1/16 + 1/256 + ... of the elements.
    lengths = [n // (_GROUP - 1) if k == axis else n for k, n in enumerate(layout.shape)]
    scratch_bytes = math.prod(lengths) * max(dtype.itemsize, 4) if on_gpu else None
    result = jax.ShapeDtypeStruct(layout.shape, dtype)
    words = [axis, *layout.words()]
    return reduction.call_engine("cumsum", targets.CUMSUM, [base], words, result, scratch_bytes)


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
ad.primitive_transposes[_CUMSUM] = _transpose
