"""The primitives of `matmul` and `gemm` with `exact=True`.

They take what those of primitives/matmul.py do, and `summed`: batch axes, counted from the end,
that are added up along with the inner one. The result has length 1 there. So the cotangent of a
weight that a batch shares is one exact product too, and so is a contraction of several axes.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jax_ops.core import dtypes, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.lowering.partition import Devices
from jax_ops.native import targets
from jax_ops.primitives import autodiff, matmul
from jax_ops.primitives.kind import Caller, Params, Signature, layout_of
from jax_ops.primitives.partial_products import Form, SharedProduct, can_be_shared


def apply(
    operands: Sequence[Operand],
    dtype: DType,
    result_dtype: DType,
    weak_type: bool = False,
    summed: tuple[int, ...] = (),
) -> Array:
    """`dtype` is inexact. Integers need none of this, since their sums have no order."""
    if summed:  # A factor that is the same all along a summed axis still counts for each term.
        batch = lax.broadcast_shapes(*(x.shape[:-2] for x in operands[:2]))
        factors = [views.view(x).broadcast_to((*batch, *x.shape[-2:])) for x in operands[:2]]
        operands = [*factors, *operands[2:]]
    kind = EXACT_MATMUL if len(operands) == 2 else EXACT_GEMM
    return kind.apply(
        operands, dtype=dtype, result_dtype=result_dtype, weak_type=weak_type, summed=summed
    )


class _ExactProduct(matmul.Product):
    target = targets.EXACT_PRODUCT

    def signature(
        self, shapes: Sequence[Shape], /, summed: Sequence[int] = (), **_: Any
    ) -> Signature:
        whole = super().signature(shapes)
        gone = {len(whole.shape) + axis for axis in summed}
        shape = tuple(1 if axis in gone else length for axis, length in enumerate(whole.shape))
        factors = [[None if axis in gone else axis for axis in x] for x in whole.matches[:2]]
        rank, batch = len(shape), sorted(gone)
        combined = [[*batch, rank - 1], [*batch, rank - 2]] if can_be_shared(shape) else []
        return whole._replace(
            shape=shape, matches=[*factors, *whole.matches[2:]], combined=combined
        )

    def encode(
        self, operands: Sequence[View], /, dtype: DType, form: Form = Form.ROUNDED, **_: Any
    ) -> Encoded:
        """For operands that have no summed axes left."""
        encoded = super().encode(operands, dtype)
        return encoded._replace(words=[*encoded.words, form.value])

    def reference(self, *arrays: Array, **params: Any) -> Array:
        a, b, *rest = arrays
        for axis in params["summed"]:
            a, b = _joined(a, axis, -1), _joined(b, axis, -2)
        return super().reference(a, b, *rest, **params)

    def on_devices(
        self,
        operands: Sequence[View],
        params: Params,
        devices: Devices,
        result_dtypes: Sequence[DType],
        on_gpu: bool,
    ) -> list[Array]:
        (result_dtype,) = result_dtypes
        if result_dtype not in dtypes.INEXACT:  # It is converted from the rounded value.
            wide = [dtypes.accumulator(params["dtype"])]
            (total,) = self.on_devices(operands, params, devices, wide, on_gpu)
            return [autodiff.cast(total, result_dtype)]
        return super().on_devices(operands, params, devices, result_dtypes, on_gpu)

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        operands = _without_summed_axes(operands, params["summed"])
        return super().on_shard(caller, operands, params | {"summed": ()})

    def across_shards(
        self, caller: Caller, shards: Shards, operands: Sequence[View], params: Params
    ) -> list[Array]:
        a, b, *addends = _without_summed_axes(operands, params["summed"])
        dtype, (result_dtype,) = params["dtype"], caller.result_dtypes

        def encode(pair: Sequence[View], form: Form) -> Encoded:
            return self.encode(pair, dtype, form)

        return [SharedProduct(self.name, shards, dtype, result_dtype, encode).of(a, b, addends)]

    def multiply(self, operands: Sequence[Operand], result_dtype: DType, params: Params) -> Array:
        return apply(operands, params["dtype"], result_dtype, summed=params["summed"])

    def factor_cotangent(
        self, operands: Sequence[Operand], base: Any, layout: Layout | None, dtype: DType
    ) -> Array:
        """One product, which also sums over the batch axes that the factor was broadcast along."""
        given = layout_of(base.aval, layout)
        batch = lax.broadcast_shapes(*(x.shape[:-2] for x in (*operands, given)))
        walks = given.broadcast_to((*batch, *given.shape[-2:])).walks
        summed = tuple(
            axis
            for axis in range(-len(walks), -2)
            if walks[axis].axis is None and walks[axis].length != 1
        )
        for axis in summed:
            walks[axis] = Walk(1)
        own = Layout.of(given.base_shape, walks, given.starts)
        first, second, *rest = operands
        factors = [views.view(x).broadcast_to((*batch, *x.shape[-2:])) for x in (first, second)]
        # Where elements of the view overlap, a sum follows, and a narrow float is rounded after it.
        overlaps = bool(own.shared_axes) or own.without_repeats().shape != own.shape
        result_dtype = dtypes.accumulator(dtype) if overlaps else base.aval.dtype
        total = apply([*factors, *rest], dtype, result_dtype, summed=summed)
        return autodiff.operand_cotangent(total, base, layout and own)

    def batch(
        self, bases: Sequence[Array], axes: Sequence[Any], /, layouts: Layouts, **params: Any
    ) -> tuple[Array, int]:
        fronts = list(map(views.batched, bases, layouts, axes))
        rank = max(x.ndim for x in fronts)
        return apply([x[(slice(None), *[None] * (rank - x.ndim))] for x in fronts], **params), 0


def _joined(x: Array, axis: int, inner: int) -> Array:
    """Merges a batch axis into the inner one, and leaves it with length 1."""
    shape = list(x.shape)
    shape[axis], shape[inner] = 1, shape[axis] * shape[inner]
    return jnp.moveaxis(x, axis, inner - 1).reshape(shape)


def _without_summed_axes(operands: Sequence[View], summed: Sequence[int]) -> Sequence[View]:
    if not summed:
        return operands
    a, b, *rest = operands
    return [_with_one_inner_axis(a, summed, -1), _with_one_inner_axis(b, summed, -2), *rest]


def _with_one_inner_axis(x: View, summed: Sequence[int], inner: int) -> View:
    """As `_joined`, for several axes. A dense operand, transposed or not, is not copied."""
    line = -1 if inner == -2 else -2
    kept = [axis for axis in range(-x.ndim, -2) if axis not in summed]
    # Where it is only broadcast along a kept axis, it stays so.
    walks = x.layout.walks
    for axis in kept:
        walks[axis] = Walk(1) if walks[axis].axis is None else walks[axis]
    once = View(x.base, Layout.of(x.base.shape, walks, x.layout.starts))

    def batch_of(y: View) -> list[int]:
        return [y.shape[axis] if axis in kept else 1 for axis in range(-x.ndim, -2)]

    length = math.prod(x.shape[axis] for axis in (*summed, inner))
    lines_are_last = (walks[line].axis or 0) >= (walks[inner].axis or 0)
    order = [*summed, inner, line] if lines_are_last else [line, *summed, inner]
    matrix = (length, x.shape[line]) if lines_are_last else (x.shape[line], length)
    turned = once.transpose([*kept, *order])
    copy = turned.base if turned.layout.is_reshape() else views.materialize(turned)
    joined = views.view(copy.reshape((*batch_of(once), *matrix)))
    joined = joined.broadcast_to((*batch_of(x), *matrix))
    is_turned = lines_are_last != (line == -1)
    return joined.transpose([*range(x.ndim - 2), -1, -2]) if is_turned else joined


EXACT_MATMUL, EXACT_GEMM = _ExactProduct("exact_matmul"), _ExactProduct("exact_gemm")

_TWINS = {matmul.MATMUL.primitive: EXACT_MATMUL, matmul.GEMM.primitive: EXACT_GEMM}


def made_exact(eqn: JaxprEqn) -> JaxprEqn:
    """The same equation, but with `exact=True` if it is an ordered product of inexact numbers."""
    twin = _TWINS.get(eqn.primitive)
    if twin is None or eqn.params["dtype"] not in dtypes.INEXACT:
        return eqn
    exact: JaxprEqn = eqn.replace(primitive=twin.primitive, params=eqn.params | {"summed": ()})
    return exact
