"""The primitives of `matmul` and `gemm`, with their rules.

They bind the bases of (a, b) and of (a, b, c, alpha, beta). a and b have at least two axes. The
others broadcast to the result, and the scales are constant within each matrix. `dtype` is what the
operands are promoted to, inside the call.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad

from jax_ops import _native, reference
from jax_ops.core import dtypes, sharding, views
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape, Walk
from jax_ops.core.registry import call
from jax_ops.core.views import Layouts, Operand, View
from jax_ops.lowering import partition
from jax_ops.lowering.calls import Encoded
from jax_ops.lowering.collectives import Shards
from jax_ops.native import targets
from jax_ops.primitives import autodiff, relay
from jax_ops.primitives.autodiff import cast, is_zero
from jax_ops.primitives.kind import Caller, Kind, Params, Signature
from jax_ops.primitives.relay import CHAIN_LENGTH

_A, _B, _C, _ALPHA, _BETA = range(5)

# So few results cannot fill a GPU, unless their chains are computed side by side.
_FEW_RESULTS, _LONG_INNER_AXIS = 1 << 16, 8 * CHAIN_LENGTH
_MOST_SCRATCH_BYTES = 32 << 20


def apply(
    operands: Sequence[Operand], dtype: DType, result_dtype: DType, weak_type: bool = False
) -> Array:
    kind = MATMUL if len(operands) == 2 else GEMM
    return kind.apply(operands, dtype=dtype, result_dtype=result_dtype, weak_type=weak_type)


def scaled(a: Operand, b: Operand, alpha: Operand | None = None) -> list[Operand]:
    """The operands of alpha * a @ b."""
    nothing = jnp.zeros((), bool)
    return [a, b] if alpha is None else [a, b, nothing, alpha, nothing]


class Product(Kind):
    target = targets.PRODUCT

    def signature(self, shapes: Sequence[Shape], /, *_: Any, **params: Any) -> Signature:
        """As in `jax.numpy`, but where that refuses two shardings, a's holds and b is gathered."""
        batch_shape = lax.broadcast_shapes(*(shape[:-2] for shape in shapes))
        shape = (*batch_shape, shapes[_A][-2], shapes[_B][-1])
        *batch, rows, columns = every = range(len(shape))
        addends = range(_C, len(shapes))
        of_a, of_b = [*batch, rows, None], [*batch, None, columns]
        return Signature(shape, [of_a, of_b, *[every] * len(addends)], must_agree=addends)

    def encode(self, operands: Sequence[View], /, dtype: DType, **_: Any) -> Encoded:
        layouts = [word for x in operands for word in x.layout.words()]
        return Encoded([dtypes.ALL.index(dtype), *layouts], extents=operands[_A].shape[-1:])

    def reference(self, *arrays: Array, **params: Any) -> Array:
        return reference.promoted_product(arrays, params["dtype"]).astype(params["result_dtype"])

    def result_type(
        self, avals: Sequence[Any], /, result_dtype: DType, weak_type: bool, **_: Any
    ) -> tuple[DType, bool]:
        return result_dtype, weak_type

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        shapes = [x.shape for x in operands]
        has_no_room = operands[_A].ndim == _native.MAX_RANK
        if caller.devices == 1 or has_no_room or any(0 in shape for shape in shapes):
            return caller.call(operands, params)
        a, b, *addends = operands
        if _is_shared(a) and not _is_shared(b):
            # The call's first operand has to be split, which would copy a for each member of the
            # batch. The transposed product has the same bits, and takes b first.
            exchanged = [_transposed(x) for x in (b, a, *addends)]
            return [self.on_shard(caller, exchanged, params)[0].mT]
        blocks = _with_row_blocks(operands, caller.devices)
        extra_rank = self.encode(blocks, **params).extra_rank
        batch_rank = blocks[_A].ndim - 2
        prepared, split = partition.prepare_split(blocks, batch_rank, caller.devices, extra_rank)
        return [caller.call(prepared, params, split)[0].reshape(self.signature(shapes).shape)]

    def multiply(self, operands: Sequence[Operand], result_dtype: DType, params: Params) -> Array:
        """Another product of this sort, with or without scales."""
        return apply(operands, params["dtype"], result_dtype)

    def factor_cotangent(
        self, operands: Sequence[Operand], base: Any, layout: Layout | None, dtype: DType
    ) -> Array:
        """The cotangent of the base of a or b, from the operands of the product that gives it."""
        # Where a sum may follow, a narrow float is rounded only after it.
        batch = lax.broadcast_shapes(*(x.shape[:-2] for x in operands))
        direct = layout is None and base.aval.shape[:-2] == batch
        each = apply(operands, dtype, base.aval.dtype if direct else dtypes.accumulator(dtype))
        return autodiff.operand_cotangent(each, base, layout)

    def jvp(self, bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = self.primitive.bind(*bases, **params)
        operands, tangents = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
        live = [
            i for i, t in enumerate(tangents) if not is_zero(t) and result.dtype in dtypes.INEXACT
        ]
        wide = dtypes.accumulator(params["dtype"])

        def term(index: int) -> Array:
            given = [*operands[:index], tangents[index], *operands[index + 1 :]]
            if index == _C:
                return _times_beta(given[_C], given[_BETA], wide)
            if index == _BETA:
                return call("multiply", cast(given[_BETA], wide), cast(given[_C], wide))
            factors = scaled(given[_A], given[_B], *given[_ALPHA:_BETA])
            return self.multiply(factors, result.dtype, params)

        return result, autodiff.add_up([cast(term(index), result.dtype) for index in live], result)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        layouts, dtype = params["layouts"], params["dtype"]
        cotangent, *operands = views.join([cotangent, *bases], (None, *layouts))
        unknown = {index for index, x in enumerate(operands) if ad.is_undefined_primal(x)}
        if len(unknown & {_A, _B, _ALPHA}) > 1 or {_C, _BETA} <= unknown:
            raise ValueError(f"jax_ops.{self.name}: it is not linear in operands {sorted(unknown)}")
        a, b, alpha = operands[_A], operands[_B], operands[_ALPHA:_BETA]
        wide = dtypes.accumulator(dtype)

        def before_summing(index: int) -> Array:
            if index == _C:
                return _times_beta(cotangent, operands[_BETA], wide)
            factor = self.multiply([a, b], wide, params) if index == _ALPHA else operands[_C]
            return call("multiply", cast(cotangent, wide), cast(factor, wide))

        def of_base(index: int) -> Array:
            base, layout = bases[index], layouts[index]
            if index not in (_A, _B):
                return autodiff.operand_cotangent(before_summing(index), base, layout)
            pair = (cotangent, _transposed(b)) if index == _A else (_transposed(a), cotangent)
            return self.factor_cotangent(scaled(*pair, *alpha), base, layout, dtype)

        wanted = set() if is_zero(cotangent) else unknown
        return [of_base(index) if index in wanted else None for index in range(len(bases))]

    def batch(
        self, bases: Sequence[Array], axes: Sequence[Any], /, layouts: Layouts, **types: Any
    ) -> tuple[Array, int]:
        fronts = list(map(views.batched, bases, layouts, axes))
        rank = max(x.ndim for x in fronts)
        operands = [x[(slice(None), *[None] * (rank - x.ndim))] for x in fronts]
        size = next(x.shape[0] for x, axis in zip(fronts, axes, strict=True) if axis is not None)
        mapped = {index for index, axis in enumerate(axes) if axis is not None} - {_C}

        # A batch of vectors is a matrix. As one, it gives the other operand's cotangent in one
        # product, rather than as the sum of a matrix for each vector.
        a, b, *rest = operands
        shape = self.signature([x.shape for x in operands]).shape[1:]
        if mapped == {_A} and shape[-2] == 1:
            with_rows = operands
        elif mapped == {_B} and shape[-1] == 1:
            with_rows = [_transposed(x) for x in (b, a, *rest)]
        else:
            return apply(operands, **types), 0
        folded = [_swapped(x, 0, -2) if i in (_A, _C) else x for i, x in enumerate(with_rows)]
        result = apply([x[0] for x in folded], **types)
        return sharding.reshape(result, (*shape[:-2], size, *shape[-2:])), rank - 3


class _OrderedProduct(Product):
    """Its terms are taken in one order, so a sharded inner axis is relayed."""

    has_scratch = True

    def on_shard(self, caller: Caller, operands: Sequence[View], params: Params) -> list[Array]:
        shape = self.signature([x.shape for x in operands]).shape
        scratch = _scratch_for_chains(shape, operands[_A].shape[-1], params["dtype"])
        if caller.devices > 1 or not scratch:
            return super().on_shard(caller, operands, params)
        encoded = self.encode(operands, **params)._replace(scratch_bytes=scratch)
        result = jax.ShapeDtypeStruct(shape, caller.result_dtypes[0])
        return caller.call_target(targets.LONG_PRODUCT, operands, encoded, [result])

    def signature(self, shapes: Sequence[Shape], /, *_: Any, **params: Any) -> Signature:
        signature = super().signature(shapes)
        rank = len(signature.shape)
        return signature._replace(combined=[[rank - 1], [rank - 2]])

    def across_shards(
        self, caller: Caller, shards: Shards, operands: Sequence[View], params: Params
    ) -> list[Array]:
        (a, b, *addends), dtype = operands, params["dtype"]
        total = relay.totals(self.name, shards, a, b, dtype, lambda pair: self.encode(pair, dtype))
        result = relay.scaled(total, addends, dtype) if addends else total
        return [cast(result, caller.result_dtypes[0])]


def _scratch_for_chains(shape: Shape, length: int, dtype: DType) -> int:
    """The bytes in which a GPU keeps the chains of a product with few results; 0 for any other."""
    if any(map(jax.export.is_symbolic_dim, (*shape, length))):
        return 0
    if not 0 < math.prod(shape) <= _FEW_RESULTS or length < _LONG_INNER_AXIS:
        return 0
    slots = 2 + length // CHAIN_LENGTH
    return min(slots * math.prod(shape) * dtypes.accumulator(dtype).itemsize, _MOST_SCRATCH_BYTES)


def _is_shared(x: View) -> bool:
    """Whether every member of the batch has the same matrix."""
    return partition.varying_axes(x, x.ndim - 2) == 0


def _with_row_blocks(operands: Sequence[View], devices: int) -> list[View]:
    """With blocks of rows as a last batch axis, which XLA may split."""
    *batch, rows, _ = operands[_A].shape
    if _is_shared(operands[_B]):  # It stays whole, and the engine joins the rows again.
        count = rows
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


def _times_beta(x: Operand, beta: Operand, dtype: DType) -> Array:
    """Zero where beta is, whatever x holds."""
    beta = cast(beta, dtype)
    return call("where", call("equal", beta, 0), 0, call("multiply", beta, cast(x, dtype)))


def _transposed(x: Operand) -> View:
    return _swapped(views.view(x), -2, -1)


def _swapped(x: View, first: int, second: int) -> View:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return x.transpose(order)


MATMUL, GEMM = _OrderedProduct("matmul"), _OrderedProduct("gemm")
