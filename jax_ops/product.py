"""The primitives of `matmul` and `gemm`, with their rules.

They bind the bases of (a, b) and of (a, b, c, alpha, beta). a and b have at least two axes. The
others broadcast to the result, and the scales are constant within each matrix. `dtype` is what the
operands are promoted to, inside the call.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, xla

from jax_ops import _native, autodiff, broadcasting, dtypes, lowering, reference, targets, views
from jax_ops.autodiff import cast, is_zero
from jax_ops.dtypes import DType
from jax_ops.layout import Layout, Shape
from jax_ops.record import call
from jax_ops.views import Layouts, Operand, View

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
    """The call's attribute, as xla_ffi/core/product.h reads it."""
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
    model = min(bases, key=lambda base: base.sharding.mesh.empty)
    replicated = model.sharding.update(spec=jax.P())
    return model.update(shape=shape, dtype=result_dtype, weak_type=weak_type, sharding=replicated)


def _call_engine(
    *bases: Array, layouts: Layouts, dtype: DType, result_dtype: DType, **_: Any
) -> Any:
    walked = _all_layouts(bases, layouts)
    result = jax.ShapeDtypeStruct(result_shape([layout.shape for layout in walked]), result_dtype)
    inner_length = jnp.zeros((0, walked[_A].shape[-1]), bool)  # No other buffer need show it.
    name, words = "matmul" if len(bases) == 2 else "gemm", encode(walked, dtype)
    return lowering.custom_call(name, targets.PRODUCT, [*bases, inner_length], words, [result])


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
        summed = autodiff.operand_cotangent(before_summing(index), bases[index], layouts[index])
        sharding = bases[index].aval.sharding
        return jax.reshard(summed, sharding) if any(sharding.spec) else summed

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
    return result.reshape((*shape[:-2], size, *shape[-2:])), rank - 3


def _define(name: str) -> Primitive:
    primitive = Primitive(f"jax_ops_{name}")
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(functools.partial(_abstract_eval, name))
    lowering.register_functions(primitive, _call_engine, _call_reference)
    ad.primitive_jvps[primitive] = functools.partial(_jvp, primitive)
    ad.primitive_transposes[primitive] = functools.partial(_transpose, name)
    batching.primitive_batchers[primitive] = _batch
    return primitive


_MATMUL, _GEMM = _define("matmul"), _define("gemm")
