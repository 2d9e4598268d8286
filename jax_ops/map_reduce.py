"""Reduces the output of an elementwise program in one call, which never stores that output."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jax_ops import reduction, targets
from jax_ops.dtypes import DType
from jax_ops.layout import Layout, Shape
from jax_ops.program import Program
from jax_ops.views import Layouts


def apply(
    name: str,
    program: Program,
    value: int,
    bases: Sequence[Array],
    layouts: Layouts,
    shape: Shape,
    axes: reduction.Axes,
    dtype: DType,
    on_gpu: bool,
) -> Array:
    """The `sum`, `mean`, `max` or `min` of `value` over `axes` of `shape`, as `dtype`.

    It is traceable, for a lowering rule. The layouts broadcast to `shape`; None means dense.
    """
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    layout_words = [
        (layout or Layout.dense(base.shape)).broadcast_to(shape).transpose([*kept, *axes]).words()
        for base, layout in zip(bases, layouts, strict=True)
    ]
    _version, *words = program.encode([value], layout_words).tolist()
    extents = jnp.zeros_like(bases[0], bool, shape=(0, *(shape[axis] for axis in axes)))
    return reduction.call_engine(
        name,
        targets.MAP_REDUCE,
        [*bases, extents],
        [*words, reduction.NAMES.index(name)],
        jax.ShapeDtypeStruct(tuple(shape[axis] for axis in kept), dtype),
        reduction.scratch_for_sharing(math.prod(shape)) if on_gpu else None,
    )
