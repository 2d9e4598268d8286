"""The primitives of `sum`, `mean`, `max` and `min`.

Each takes one operand, and drops its `axes`, which are in order. `dtype` is the result's.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ops import _native, reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.core.registry import call
from jax_ops.core.views import View
from jax_ops.lowering import partition
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.native import targets
from jax_ops.primitives import autodiff, partial_sums
from jax_ops.primitives.autodiff import cast, is_zero
from jax_ops.primitives.kind import Caller, Kind, Params, Signature, layout_of
from jax_ops.primitives.partial_sums import Form, Rounding

Axes = tuple[int, ...]

# Blocks of a GPU share the terms of an output as far as this scratch allows.
_MOST_SCRATCH_BYTES = 4 << 20
_FEWEST_TERMS_TO_SHARE = 8192

# Along automatic mesh axes, a block must have this many terms for each output to be worth reducing
# by itself; and the second number if it gives an exact sum, which takes 560 bytes.
_FEWEST_TERMS_A_BLOCK = 16
_FEWEST_TERMS_AN_EXACT_BLOCK = 256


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
        shape = tuple(shapes[0][axis] for axis in kept)
        return Signature(shape, [matches] * len(shapes), combined=[axes])

    def encode(self, operands: Sequence[View], /, axes: Axes, **_: Any) -> Encoded:
        """The layout is over the kept axes, and then the reduced ones."""
        (x,) = operands
        layout = x.layout.transpose([*kept_axes(x.ndim, axes), *axes])
        extents = tuple(x.shape[axis] for axis in axes)
        return Encoded([self.code, *layout.words()], extents, scratch_for_sharing(x.size))

    def across_shards(
        self, caller: Caller, shards: Shards, operands: Sequence[View], params: Params
    ) -> list[Array]:
        (x,), axes, dtype = operands, params["axes"], params["dtype"]
        turned = x.transpose([*kept_axes(x.ndim, axes), *axes])
        shape = turned.shape[: x.ndim - len(axes)]
        outputs = math.prod(shape)
        if not self._rounds(dtype):
            (terms,) = caller.call(operands, params)
        elif x.size == outputs or partial_sums.terms_are_cheaper(
            x.size * x.dtype.itemsize, shape, dtype
        ):
            terms = partition.moved(turned, 1)
        else:

            def exactly(chosen: Array | None) -> Array:
                if chosen is None:
                    return _partial_sums(caller, Form.EXACT, turned, len(axes)).reshape(
                        (outputs, -1)
                    )

                def pick(base: Array, chosen: Array) -> Array:
                    whole = views.rearrange(View(base, turned.layout))
                    return whole[jnp.unravel_index(chosen, shape)]

                rows = partial_sums.picked(pick, x.base, chosen)
                return _partial_sums(caller, Form.EXACT, views.view(rows), len(axes))

            totals = _partial_sums(caller, Form.TOTAL, turned, len(axes)).reshape((outputs, -1))
            rounding = self._rounding(x, dtype, x.size // outputs * shards.count)
            return [rounding.across(shards, totals, exactly).reshape(shape)]

        def merge(share: Array) -> list[Array]:
            return caller.call([views.view(share)], params | {"axes": (1, 2)})

        return [shards.merged(terms.reshape((outputs, -1)), merge)[0].reshape(shape)]

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        """Nothing says whether a reduced axis lies along an automatic mesh axis.

        An array's first axis often does. So that is cut into blocks, which XLA may leave where they
        are, and only their partial results are gathered.
        """
        (x,), axes, dtype = operands, params["axes"], params["dtype"]
        blocks = _in_blocks(x, axes, caller.devices)
        if blocks is None:
            return super().on_shard(caller, operands, params)
        terms = math.prod(x.shape[axis] for axis in axes)
        kept_rank = x.ndim - len(axes)
        # If kept axes are sharded, it would take a collective to ask whether there is doubt.
        is_exact = self._rounds(dtype) and terms != x.size
        fewest = _FEWEST_TERMS_AN_EXACT_BLOCK if is_exact else _FEWEST_TERMS_A_BLOCK
        if terms < fewest * blocks.shape[0]:
            return super().on_shard(caller, operands, params)
        if not self._rounds(dtype):
            within = params | {"axes": tuple(range(1 + kept_rank, blocks.ndim))}
            (partials,) = super().on_shard(caller, [blocks], within)
            return super().on_shard(caller, [views.view(partials)], params | {"axes": (0,)})

        (prepared,), split = partition.prepare_split(
            [blocks], 1 + kept_rank, caller.devices, 1 + len(axes)
        )
        rounding, shape = self._rounding(x, dtype, terms), blocks.shape[1 : 1 + kept_rank]

        def of_each_block(form: Form) -> Array:
            found = _partial_sums(caller, form, prepared, len(axes), split)
            return found.reshape((blocks.shape[0], *shape, -1))

        def exactly() -> Array:
            return rounding.of_exact(of_each_block(Form.EXACT).sum(0, dtypes.INT32), caller.devices)

        if is_exact:
            return [exactly()]
        value, in_doubt = rounding.merge(Form.TOTAL, jnp.moveaxis(of_each_block(Form.TOTAL), 0, -2))
        return [lax.cond(in_doubt.any(), exactly, lambda: value)]

    def _rounds(self, dtype: DType) -> bool:
        return self in (SUM, MEAN) and dtype in dtypes.INEXACT

    def _rounding(self, x: View, dtype: DType, terms: int) -> Rounding:
        return Rounding(self.name, x.dtype, dtype, terms if self is MEAN else 1)


def _partial_sums(caller: Caller, form: Form, x: View, reduced_rank: int, split: int = 0) -> Array:
    """Over the last axes of x."""
    kept_rank = x.ndim - reduced_rank
    encoded = SUM.encode([x], tuple(range(kept_rank, x.ndim)))
    encoded = encoded._replace(words=[form.value, *x.layout.words()])
    result = form.type_for(x.shape[:kept_rank], caller.result_dtypes[0])
    return caller.call_target(targets.PARTIAL_SUM, [x], encoded, [result], split)[0]


def _in_blocks(x: View, axes: Axes, devices: int) -> View | None:
    """A view with the axes (block, *kept, *reduced), if all of the base's first axis is reduced."""
    if devices == 1 or partition.has_symbolic_length([x]) or x.ndim + 1 >= _native.MAX_RANK:
        return None
    layout, base_shape = x.layout, x.base.shape
    walking = [axis for axis in range(x.ndim) if layout.axes[axis] == 0]
    if (
        len(walking) != 1
        or walking[0] not in axes
        or layout.walks[walking[0]] != Walk(base_shape[0], 0, 1)
    ):
        return None
    count = math.gcd(base_shape[0], devices)
    if count == 1:
        return None
    base = x.base.reshape((count, -1, *base_shape[1:]))
    walks = [
        walk._replace(length=base.shape[1]) if walk.axis == 0 else walk for walk in layout.walks
    ]
    block = Layout.of(base.shape[1:], walks, layout.starts)
    return View(base, block.transpose([*kept_axes(x.ndim, axes), *axes]).batched(count, 0))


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
