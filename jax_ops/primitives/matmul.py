"""The primitives of `matmul` and `gemm`, with their rules.

They bind the bases of (a, b) and of (a, b, c, alpha, beta). a and b have at least two axes. The
others broadcast to the result, and the scales are constant within each matrix. `dtype` is what the
operands are promoted to, inside the call.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad

from jax_ops import _native, reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.core.registry import call
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering import calls as lowering
from jax_ops.lowering import partition
from jax_ops.lowering.partition import Devices
from jax_ops.native import targets
from jax_ops.primitives import autodiff, broadcasting
from jax_ops.primitives.autodiff import cast, is_zero
from jax_ops.primitives.base import OpPrimitive

_A, _B, _C, _ALPHA, _BETA = range(5)


def apply(
    operands: Sequence[Operand], dtype: DType, result_dtype: DType, weak_type: bool = False
) -> Array:
    bases, layouts = views.split(operands)
    result: Array = (_MATMUL if len(operands) == 2 else _GEMM).bind(
        *broadcasting.vary_alike(bases),
        layouts=layouts,
        dtype=dtype,
        result_dtype=result_dtype,
        weak_type=weak_type,
    )
    return result


def scaled(a: Operand, b: Operand, alpha: Operand | None = None) -> list[Operand]:
    """The operands of alpha * a @ b."""
    nothing = jnp.zeros((), bool)
    return [a, b] if alpha is None else [a, b, nothing, alpha, nothing]


def encode(layouts: Sequence[Layout], dtype: DType) -> list[int]:
    """The call's attribute, as xla_ffi/calls/product.h reads it."""
    shape = result_shape([layout.shape for layout in layouts])
    words = [_native.ENCODING_VERSION, dtypes.ALL.index(dtype)]
    return words + [word for layout in layouts for word in layout.words(len(shape))]


def result_shape(shapes: Sequence[Shape]) -> Shape:
    batch = lax.broadcast_shapes(*(shape[:-2] for shape in shapes))
    return (*batch, shapes[_A][-2], shapes[_B][-1])


def _all_layouts(bases: Sequence[Any], layouts: Layouts) -> list[Layout]:
    return [layout or Layout.dense(x.shape) for x, layout in zip(bases, layouts, strict=True)]


def _abstract_eval(
    name: str, *bases: Any, layouts: Layouts, dtype: DType, result_dtype: DType, weak_type: bool
) -> Any:
    shape = result_shape([layout.shape for layout in _all_layouts(bases, layouts)])
    if (rank := max(len(shape), *(base.ndim for base in bases))) > _native.MAX_RANK:
        raise ValueError(f"jax_ops.{name}: rank {rank} is over the limit of {_native.MAX_RANK}")
    # As in jax.numpy, but for what it refuses: there a's sharding holds, and b is gathered.
    a, b, *addends = map(sharding.spec_of, bases, layouts)
    spec = sharding.first_claims([(None,) * len(shape), (*a[:-1], None), (*b[:-2], None, b[-1])])
    spec = sharding.broadcast_specs(name, [spec, *addends])
    return sharding.result(name, bases, shape, spec, dtype=result_dtype, weak_type=weak_type)


def _call_engine(
    *bases: Array, devices: Devices, layouts: Layouts, dtype: DType, result_dtype: DType, **_: Any
) -> Any:
    def call_on(operands: Sequence[View], split: int) -> Array:
        result = jax.ShapeDtypeStruct(result_shape([x.shape for x in operands]), result_dtype)
        inner_length = jnp.zeros((0, operands[_A].shape[-1]), bool)  # No other buffer need show it.
        return lowering.custom_call(
            "matmul" if len(bases) == 2 else "gemm",
            targets.PRODUCT,
            [*(x.base for x in operands), inner_length],
            encode([x.layout for x in operands], dtype),
            [result],
            split,
        )

    def on_shard(count: int, *operands: View) -> Array:
        if (
            count == 1
            or operands[_A].ndim == _native.MAX_RANK
            or any(0 in x.shape for x in operands)
        ):
            return call_on(operands, 0)
        blocks = _with_row_blocks(operands, count)
        result = call_on(*partition.spread(blocks, blocks[_A].ndim - 2, count, other_rank=2))
        return result.reshape(result_shape([x.shape for x in operands]))

    a, b, *rest = views.of_all(bases, layouts)
    shape = result_shape([x.shape for x in (a, b, *rest)])
    operands = [x.broadcast_to((*shape[:-2], *x.shape[-2:])) for x in (a, b)]
    operands += [x.broadcast_to(shape) for x in rest]
    *batch, rows, columns = every = range(len(shape))
    matches: list[partition.Matches] = [
        [*batch, rows, None],
        [*batch, None, columns],
        *[every] * len(rest),
    ]
    return devices.run(on_shard, operands, matches)


def _with_row_blocks(operands: Sequence[View], devices: int) -> list[View]:
    """With blocks of rows as a last batch axis, which XLA may split."""
    *batch, rows, _ = operands[_A].shape
    shared = [all(axis is None for axis in x.layout.axes[:-2]) for x in operands[:_C]]
    if shared[_B]:  # It stays whole, and the engine joins the rows again.
        count = rows
    elif shared[_A]:  # Splitting it would copy it for each member of the batch.
        count = 1
    elif jax.export.is_symbolic_dim(rows):
        count = devices if rows % devices == 0 else 1
    else:  # Each block needs a copy of b.
        count = math.gcd(rows, devices)

    def in_blocks(index: int, x: View) -> View:
        shape = (*batch, count, x.shape[-2] if index == _B else rows // count, x.shape[-1])
        if index == _B or count == 1:
            return x[..., None, :, :].broadcast_to(shape)
        if x.layout.axes[-2] is None:
            walks = [*x.layout.walks[:-2], Walk(count), Walk(shape[-2]), x.layout.walks[-1]]
            return View(x.base, Layout.of(x.base.shape, walks, x.layout.starts))
        if count == rows:
            return x[..., None, :]
        return views.view(views.materialize(x).reshape(shape))

    return [in_blocks(index, x) for index, x in enumerate(operands)]


def _call_reference(
    *bases: Array, layouts: Layouts, dtype: DType, result_dtype: DType, **_: Any
) -> Array:
    operands = [views.rearrange(x) for x in views.join(bases, layouts)]
    return reference.promoted_product(operands, dtype).astype(result_dtype)


def _times_beta(x: Operand, beta: Operand, dtype: DType) -> Array:
    """Zero where beta is, whatever x holds."""
    beta = cast(beta, dtype)
    return call("where", call("equal", beta, 0), 0, call("multiply", beta, cast(x, dtype)))


def _jvp(
    primitive: Primitive, bases: Sequence[Array], base_tangents: Sequence[Any], **params: Any
) -> tuple[Array, Any]:
    result = primitive.bind(*bases, **params)
    operands, tangents = (views.join(xs, params["layouts"]) for xs in (bases, base_tangents))
    live = [i for i, t in enumerate(tangents) if not is_zero(t) and result.dtype in dtypes.INEXACT]
    dtype, wide = params["dtype"], dtypes.accumulator(params["dtype"])

    def term(index: int) -> Array:
        given = [*operands[:index], tangents[index], *operands[index + 1 :]]
        if index == _C:
            return _times_beta(given[_C], given[_BETA], wide)
        if index == _BETA:
            return call("multiply", cast(given[_BETA], wide), cast(given[_C], wide))
        return apply(scaled(given[_A], given[_B], *given[_ALPHA:_BETA]), dtype, result.dtype)

    return result, autodiff.add_up([cast(term(index), result.dtype) for index in live], result)


def _transposed(x: Operand) -> View:
    return _swapped(views.view(x), -2, -1)


def _swapped(x: View, first: int, second: int) -> View:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return x.transpose(order)


def _transpose(
    name: str, cotangent: Any, *bases: Any, layouts: Layouts, dtype: DType, **_: Any
) -> list[Array | None]:
    cotangent, *operands = views.join([cotangent, *bases], (None, *layouts))
    unknown = {index for index, x in enumerate(operands) if ad.is_undefined_primal(x)}
    if len(unknown & {_A, _B, _ALPHA}) > 1 or {_C, _BETA} <= unknown:
        raise ValueError(f"jax_ops.{name}: it is not linear in operands {sorted(unknown)}")
    a, b, alpha, wide = (
        operands[_A],
        operands[_B],
        operands[_ALPHA:_BETA],
        dtypes.accumulator(dtype),
    )

    def before_summing(index: int) -> Array:
        if index == _C:
            return _times_beta(cotangent, operands[_BETA], wide)
        if index in (_ALPHA, _BETA):
            factor = apply([a, b], dtype, wide) if index == _ALPHA else cast(operands[_C], wide)
            return call("multiply", cast(cotangent, wide), factor)
        pair = (cotangent, _transposed(b)) if index == _A else (_transposed(a), cotangent)
        # Where a sum may follow, a narrow float is rounded only after it.
        aval = bases[index].aval
        direct = layouts[index] is None and aval.shape[:-2] == cotangent.shape[:-2]
        return apply(scaled(*pair, *alpha), dtype, aval.dtype if direct else wide)

    def of_base(index: int) -> Array:
        return autodiff.operand_cotangent(before_summing(index), bases[index], layouts[index])

    wanted = set() if is_zero(cotangent) else unknown
    return [of_base(index) if index in wanted else None for index in range(len(bases))]


def _batch(
    bases: Sequence[Array], axes: Sequence[int | None], *, layouts: Layouts, **types: Any
) -> tuple[Array, int]:
    fronts = list(map(views.batched, bases, layouts, axes))
    rank = max(x.ndim for x in fronts)
    operands = [x[(slice(None), *[None] * (rank - x.ndim))] for x in fronts]
    size = next(x.shape[0] for x, axis in zip(fronts, axes, strict=True) if axis is not None)
    mapped = {index for index, axis in enumerate(axes) if axis is not None} - {_C}

    # A batch of vectors is a matrix. As one, it gives the other operand's cotangent in one product,
    # rather than as the sum of a matrix for each vector.
    a, b, *rest = operands
    shape = result_shape([x.shape for x in operands])[1:]
    if mapped == {_A} and shape[-2] == 1:
        with_rows = operands
    elif mapped == {_B} and shape[-1] == 1:
        with_rows = [_transposed(x) for x in (b, a, *rest)]
    else:
        return apply(operands, **types), 0
    folded = [_swapped(x, 0, -2) if i in (_A, _C) else x for i, x in enumerate(with_rows)]
    result = apply([x[0] for x in folded], **types)
    return sharding.reshape(result, (*shape[:-2], size, *shape[-2:])), rank - 3


def _define(name: str) -> Primitive:
    primitive = OpPrimitive(f"jax_ops_{name}")
    primitive.def_abstract_eval(functools.partial(_abstract_eval, name))
    lowering.register_functions(primitive, _call_engine, _call_reference)
    primitive.def_jvp(functools.partial(_jvp, primitive))
    primitive.def_transpose(functools.partial(_transpose, name))
    primitive.def_batching(_batch)
    return primitive


_MATMUL, _GEMM = _define("matmul"), _define("gemm")
