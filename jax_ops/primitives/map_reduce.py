"""Reduces the output of an elementwise program in one call, which never stores that output."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape
from jax_ops.core.views import Layouts
from jax_ops.native import targets
from jax_ops.native.program import Program
from jax_ops.primitives import reduce as reduction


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
