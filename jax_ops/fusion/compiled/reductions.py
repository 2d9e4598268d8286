"""Translates reductions and products: as loops, or as calls of the engine where it is faster."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jax_ops import _native
from jax_ops.compiler.arithmetic import WIDE_FLOATS
from jax_ops.compiler.stages import vector_axis
from jax_ops.compiler.values import Value, View
from jax_ops.core import dtypes, views
from jax_ops.core.dtypes import BOOL, DType
from jax_ops.core.layout import Layout, Shape
from jax_ops.fusion import jaxprs
from jax_ops.fusion.compiled.arithmetic import cast
from jax_ops.fusion.compiled.translation import (
    BY_KIND,
    BY_NAME,
    Parts,
    Translator,
    part_dtypes,
    translates,
)
from jax_ops.fusion.graph import Step
from jax_ops.fusion.rules.reductions import starts_from_zero
from jax_ops.fusion.rules.rule import Declined
from jax_ops.native import targets
from jax_ops.primitives.cumsum import CUMSUM
from jax_ops.primitives.exact_matmul import EXACT_GEMM, EXACT_MATMUL
from jax_ops.primitives.kind import Kind
from jax_ops.primitives.matmul import GEMM, MATMUL
from jax_ops.primitives.reduce import MAX, MEAN, MIN, SUM, Reduction
from jax_ops.primitives.segment_sum import SEGMENT_SUM

# The engine shares the terms of one result among threads, and reads long columns in blocks.
_MOST_TERMS = 1 << 15
_MOST_COLUMN_ELEMENTS = 1 << 18
_SHORT_COLUMN = 32

# A product is one chain up to this length: see xla_ffi/core/product_order.h.
_CHAIN_LENGTH = 256
_MOST_PRODUCT_STEPS = 4096
_SHORT_PRODUCT = 4

_SMALL_MATRIX = 16


def _engine_call(
    t: Translator,
    kind: Kind,
    operands: Sequence[tuple[Parts, DType]],
    result_dtype: DType,
    **params: Any,
) -> Parts:
    """The engine reads a view where it lies. The ids of a segment sum must be a plain array."""
    bases, described = [], []
    for position, (parts, dtype) in enumerate(operands):
        base, layout = t.packed(parts), Layout.dense(parts[0].shape)
        is_ids = kind is SEGMENT_SUM and position == 1
        if len(parts) == 1 and isinstance(base, View) and not base.axes and not is_ids:
            layout, base = base.layout, base.operands[0]
        bases.append(base)
        described.append(views.View(jax.ShapeDtypeStruct(layout.base_shape, dtype), layout))  # type: ignore[arg-type]
    signature = kind.signature([x.shape for x in described], **params)
    encoded = kind.encode(signature.broadcast(described), **params)

    arrays = [(x.dtype, x.layout.base_shape) for x in described]
    if encoded.extents is not None:
        arrays.append((BOOL, (0, *encoded.extents)))
    words = [_native.ENCODING_VERSION, *encoded.words]
    description = [list(targets.HANDLERS).index(kind.target), len(words), *words, len(arrays), 1]
    for dtype, shape in (*arrays, (result_dtype, signature.shape)):
        description += [dtypes.ALL.index(dtype), len(shape), *shape]
    own = part_dtypes(result_dtype)
    shape = (*signature.shape, 2) if len(own) == 2 else signature.shape
    result = t.b.call(description, encoded.extents is not None, bases, shape, own[0])
    return t.unpacked(result, len(own))


def _viewed(t: Translator, step: Step, operands: Sequence[Parts]) -> list[tuple[Parts, DType]]:
    """The operands of one of our ops, with their dtypes."""
    layouts = step.eqn.params["layouts"]
    if not all(operands) or any(layout and 0 in layout.shape for layout in layouts):
        raise Declined("it has an empty operand")
    triples = zip(operands, layouts, jaxprs.types(step.eqn.invars), strict=True)
    return [(t.view(parts, layout), aval.dtype) for parts, layout, aval in triples]


def _by_engine(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    assert step.kind is not None
    params = {name: x for name, x in step.eqn.params.items() if name != "layouts"}
    if params.get("mapped"):
        raise Declined("it is a batch of segment sums")
    params.pop("result_dtype", None)
    dtype = step.results[0].aval.dtype
    if "summed" in params and (params["summed"] or dtype not in dtypes.INEXACT):
        raise Declined("it is an exact product that takes more than one call")
    return [_engine_call(t, step.kind, _viewed(t, step, operands), dtype, **params)]


# Reductions.


def _suits_engine(shape: Shape, axes: Sequence[int]) -> bool:
    size, terms = math.prod(shape), math.prod(shape[axis] for axis in axes)
    has_long_columns = vector_axis(shape) not in axes and terms > _SHORT_COLUMN
    return terms < size and (
        terms > _MOST_TERMS or (has_long_columns and size >= _MOST_COLUMN_ELEMENTS)
    )


def _reduce(t: Translator, kind: Reduction, x: Value, axes: Sequence[int], *, exact: bool) -> Value:
    axes = tuple(sorted(map(int, axes)))
    if x.dtype in dtypes.NARROW or _suits_engine(x.shape, axes):
        return _engine_call(t, kind, [((x,), x.dtype)], x.dtype, axes=axes, dtype=x.dtype)[0]
    if kind is SUM and x.dtype != BOOL:
        return t.b.sum(x, axes, exact=exact)
    return t.b.reduce("minimum" if kind is MIN else "maximum", [x], axes)


def _our_reduction(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    assert isinstance(step.kind, Reduction)
    ((x, dtype),) = _viewed(t, step, operands)
    if dtype != step.results[0].aval.dtype or (len(x) > 1 and step.kind is not SUM):
        return _by_engine(t, step, operands)
    return [tuple(_reduce(t, step.kind, part, step.eqn.params["axes"], exact=True) for part in x)]


@translates("reduce_sum")
def _reduce_sum(t: Translator, x: Parts, *, axes: Sequence[int]) -> Parts:
    """It is on integers, or in the default mode."""
    sums = tuple(_reduce(t, SUM, part, axes, exact=False) for part in x)
    if x[0].dtype in WIDE_FLOATS and starts_from_zero(math.prod(x[0].shape[k] for k in axes)):
        return tuple(t.b.map("add", part, 0) for part in sums)
    if x[0].dtype in dtypes.NARROW:
        is_zero = t.b.map("equal", cast(t, sums, x[0].dtype, dtypes.FLOAT32)[0], 0)
        starts = starts_from_zero(math.prod(x[0].shape[k] for k in axes))
        return (t.b.map("where", is_zero, 0, sums[0]),) if starts else sums
    return sums


def _extreme(name: str, kind: Reduction) -> None:
    @translates(name)
    def translate(t: Translator, x: Parts, *, axes: Sequence[int]) -> Parts:
        if len(x) > 1:
            raise Declined("we do not compile it on complex numbers")
        return (_reduce(t, kind, x[0], axes, exact=True),)


def _bitwise(name: str) -> None:
    @translates(f"reduce_{name}")
    def translate(t: Translator, x: Parts, *, axes: Sequence[int]) -> Parts:
        return (t.b.reduce(f"bitwise_{name}", x, list(map(int, axes))),)


_extreme("reduce_max", MAX)
_extreme("reduce_min", MIN)
for _name in ("and", "or", "xor"):
    _bitwise(_name)


# Products.


def _product(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    """In the order of docs/products.md."""
    given, dtype = _viewed(t, step, operands), step.eqn.params["dtype"]
    result = step.results[0].aval
    shape, length = result.shape, given[0][0][0].shape[-1]
    is_small = length <= _CHAIN_LENGTH and result.size * length <= _MOST_PRODUCT_STEPS
    if (
        dtype not in WIDE_FLOATS
        or dtype != result.dtype
        or not (is_small or length <= _SHORT_PRODUCT)
    ):
        return _by_engine(t, step, operands)

    a, b, *rest = (cast(t, parts, own, dtype)[0] for parts, own in given)
    rows = t.b.index(a, (..., None, slice(None)))
    columns = t.b.index(
        t.b.view(b, _last_two_swapped(b.shape)), (..., None, slice(None), slice(None))
    )
    terms = [t.b.broadcast(x, (*shape, length)) for x in (rows, columns)]
    total = t.b.map("add", t.b.reduce("chain", terms, [len(shape)]), 0)
    if rest:
        c, alpha, beta = rest
        ignored = t.b.constant(-0.0, dtype)
        addend = t.b.map("where", t.b.map("equal", beta, 0), ignored, t.b.map("multiply", beta, c))
        total = t.b.map("fma", alpha, total, addend)
    return [(total,)]


def _last_two_swapped(shape: Shape) -> Layout:
    *batch, rows, columns = range(len(shape))
    return Layout.dense(shape).transpose([*batch, columns, rows])


BY_KIND |= dict.fromkeys([MEAN, CUMSUM, SEGMENT_SUM, EXACT_MATMUL, EXACT_GEMM], _by_engine)
BY_KIND |= dict.fromkeys([SUM, MAX, MIN], _our_reduction)
BY_KIND |= dict.fromkeys([MATMUL, GEMM], _product)


# These would stay with XLA in the default mode, or on integers. Here they run as in strict mode.


def _as_defined(names: str, is_worthwhile: Callable[[Translator, Any], bool]) -> None:
    """`is_worthwhile` is given the type of the largest operand."""

    def translate(t: Translator, step: Step, operands: Sequence[Parts]) -> Sequence[Parts]:
        largest = max(jaxprs.types(step.eqn.invars), key=lambda aval: aval.size)
        if not all(operands) or not is_worthwhile(t, largest):
            raise Declined("XLA is as fast at it")
        assert step.rule.definition is not None
        return t.expand(step, step.rule.definition, operands)

    BY_NAME.update(dict.fromkeys(names.split(), translate))


_as_defined("argmax argmin", lambda t, x: True)
_as_defined(
    "dot_general",
    lambda t, x: t.is_in_loop or x.size <= _MOST_PRODUCT_STEPS or x.dtype in dtypes.NARROW,
)
_as_defined("cumsum cummax cummin cumprod reduce_prod", lambda t, x: t.is_in_loop)
_as_defined(
    "cholesky lu triangular_solve",
    lambda t, x: t.is_in_loop and x.size <= _SMALL_MATRIX**2,
)
