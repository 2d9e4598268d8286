"""The primitives of `sum`, `mean`, `max` and `min`.

Each takes one operand, and drops its `axes`, which are in order. `dtype` is the result's.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ops import reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Shape
from jax_ops.core.registry import call
from jax_ops.core.views import View
from jax_ops.lowering.calls import Encoded
from jax_ops.native import targets
from jax_ops.primitives import autodiff
from jax_ops.primitives.autodiff import cast, is_zero
from jax_ops.primitives.kind import Kind, Signature, layout_of

Axes = tuple[int, ...]

# Blocks of a GPU share the terms of an output as far as this scratch allows.
_MOST_SCRATCH_BYTES = 4 << 20
_FEWEST_TERMS_TO_SHARE = 8192


def scratch_for_sharing(size: int) -> int:
    if jax.export.is_symbolic_dim(size):
        return _MOST_SCRATCH_BYTES
    return 0 if size < _FEWEST_TERMS_TO_SHARE else min(size, _MOST_SCRATCH_BYTES)


def kept_axes(rank: int, axes: Axes) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]


class Reduction(Kind):
    target = targets.REDUCE
    axis_parameter = "axes"
    has_scratch = True

    def __init__(self, name: str, code: int) -> None:
        """`code` is its number in the C++ enum `ReduceOp`."""
        super().__init__(name)
        self.code = code

    def signature(self, shapes: Sequence[Shape], /, axes: Axes, **_: Any) -> Signature:
        kept = kept_axes(len(shapes[0]), axes)
        matches = [None if axis in axes else kept.index(axis) for axis in range(len(shapes[0]))]
        return Signature(tuple(shapes[0][axis] for axis in kept), [matches] * len(shapes))

    def encode(self, operands: Sequence[View], /, axes: Axes, **_: Any) -> Encoded:
        """The layout is over the kept axes, and then the reduced ones."""
        (x,) = operands
        layout = x.layout.transpose([*kept_axes(x.ndim, axes), *axes])
        extents = tuple(x.shape[axis] for axis in axes)
        return Encoded([self.code, *layout.words()], extents, scratch_for_sharing(x.size))


class _Total(Reduction):
    """A sum or a mean, which is linear."""

    def reference(self, x: Array, axes: Axes, dtype: DType) -> Array:
        result: Array = getattr(reference, self.name)(x, axes, dtype)
        return result

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        (cotangent,) = views.join([cotangent], (None,))
        if is_zero(cotangent):
            return [None]
        (base,), (view,), axes = bases, params["layouts"], params["axes"]
        aval, shape = base.aval, layout_of(base.aval, view).shape
        if self is MEAN:
            wide = jnp.promote_types(*map(dtypes.accumulator, (params["dtype"], aval.dtype)))
            count = math.prod(shape[axis] for axis in axes)
            divisor = count if jax.export.is_symbolic_dim(count) else float(count)
            cotangent = call("divide", cast(cotangent, wide), jnp.asarray(divisor, wide))
        if not view:  # A view may overlap itself, and its cotangent is cast once that is added up.
            cotangent = cast(cotangent, aval.dtype)
        like = sharding.named(aval.sharding.mesh, sharding.spec_of(aval, view))
        kept = kept_axes(len(shape), axes)
        spread = lax.broadcast_in_dim(cotangent, shape, kept, out_sharding=like)
        return [autodiff.operand_cotangent(spread, base, view)]


class _Extreme(Reduction):
    """A maximum or a minimum."""

    def reference(self, x: Array, axes: Axes, dtype: DType) -> Array:
        result: Array = getattr(reference, self.name)(x, axes)
        return result

    def jvp(self, bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        """Ties share the derivative equally. If the result is NaN, so do the NaNs that made it."""
        result = self.primitive.bind(*bases, **params)
        (x,), (tangent,) = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
        axes, dtype = params["axes"], params["dtype"]
        if is_zero(tangent) or dtype not in dtypes.INEXACT:
            return result, autodiff.add_up([], result)
        wins = call("logical_or", call("equal", x, lax.expand_dims(result, axes)), call("isnan", x))
        total, count = (
            SUM.apply([terms], axes=axes, dtype=dtypes.accumulator(dtype))
            for terms in (call("where", wins, tangent, 0), wins)
        )
        return result, cast(call("divide", total, count), dtype)


SUM, MEAN, MAX, MIN = _Total("sum", 0), _Total("mean", 1), _Extreme("max", 2), _Extreme("min", 3)
REDUCTIONS: dict[str, Reduction] = {
    reduction.name: reduction for reduction in (SUM, MEAN, MAX, MIN)
}
