"""Emits custom calls. Every call of ours is made here."""

import functools
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir, xla

from jax_ops import _native
from jax_ops.core import sharding
from jax_ops.core.layout import Shape
from jax_ops.lowering import partition, platforms, reducers
from jax_ops.native import cuda


class Encoded(NamedTuple):
    """A call as plain data: all that its handler gets besides the operands and the results."""

    # The call's attribute, after the version. It holds no lengths, which are wrong on a shard.
    words: Sequence[int]
    # Lengths that no buffer need show. They travel as the shape of a last operand, which is empty.
    extents: Shape | None = None
    # A GPU's handler allocates nothing, so it gets this many bytes as a last result.
    scratch_bytes: int | None = None
    # For each operand that a result overwrites, which result.
    aliases: Mapping[int, int] = MappingProxyType({})
    # The order in which the words expect the operands, if it is not the primitive's.
    input_order: Sequence[int] | None = None

    @property
    def extra_rank(self) -> int:
        """The highest rank of the buffers that it adds."""
        if self.extents is not None:
            return 1 + len(self.extents)
        return 0 if self.scratch_bytes is None else 1


def call(
    name: str,
    target: str,
    operands: Sequence[Array],
    encoded: Encoded,
    results: Sequence[jax.ShapeDtypeStruct],
    split: int = 0,
) -> list[Array]:
    """A traceable call, which a profile shows under `name` rather than as `ffi_call`.

    XLA may cut it along its first `split` axes, as `partition.prepare_split` has arranged.
    """
    types = [(result.shape, result.dtype) for result in results]
    if encoded.input_order is not None:
        operands = [operands[index] for index in encoded.input_order]
    if encoded.extents is not None:
        operands = [*operands, jnp.zeros((0, *encoded.extents), bool)]
    if encoded.scratch_bytes is not None:
        types.append(((encoded.scratch_bytes,), np.dtype(np.uint8)))
    found: list[Array] = _call_primitive(name, target).bind(
        *operands,
        words=tuple(encoded.words),
        types=tuple(types),
        split=split,
        aliases=tuple(encoded.aliases.items()),
    )
    return found[: len(results)]


@functools.cache
def _call_primitive(name: str, target: str) -> Primitive:
    def abstract_eval(*avals: Any, types: Any, **_: Any) -> list[Any]:
        return [sharding.result(name, avals, s, (), dtype=d, weak_type=False) for s, d in types]

    def lower(ctx: Any, *operands: Any, words: Any, types: Any, split: int, aliases: Any) -> Any:
        return lower_call(ctx, target, operands, words, dict(aliases), split)

    primitive = Primitive(f"jax_ops_{name}")
    primitive.multiple_results = True
    # Under `ensure_compile_time_eval`, a call on constants runs as it is bound.
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(abstract_eval)
    mlir.register_lowering(primitive, lower)
    return primitive


def lower_call(
    ctx: Any,
    target: str,
    operands: Sequence[Any],
    words: Sequence[int],
    aliases: Mapping[int, int],
    split: int = 0,
) -> list[Any]:
    """Emits a custom call with the avals of `ctx`.

    `words` and `aliases` are those of `Encoded`. XLA may cut the call along its first `split`
    axes, one piece to a device.
    """
    sharding.refuse_partial_shard_map_under_gspmd(ctx)
    reducers.check_when_complete(ctx.module_context.module)
    rule = jax.ffi.ffi_lowering(
        target,
        operand_output_aliases=aliases,
        extra_attributes=partition.attributes(ctx.avals_in, ctx.avals_out, split),
    )
    attribute = np.array([_native.ENCODING_VERSION, *words], np.int64)
    if "cuda" not in platforms.of(ctx):
        return list(rule(ctx, *operands, call=attribute))
    cuda.queue_kernel(ctx, target, attribute.tolist())
    # XLA:GPU reads an operand that is a slice where it lies, but fails to compile a call in which
    # one such operand is a slice of another. So only the largest is left open to that.
    largest = max(range(len(operands)), key=lambda index: _rough_size(ctx.avals_in[index]))
    guarded = [
        x if index == largest and index not in aliases else stablehlo.optimization_barrier([x])
        for index, x in enumerate(operands)
    ]
    results: Sequence[Any] = rule(ctx, *guarded, call=attribute)
    # Where an update follows, as in `v.at[1:].set(op(v[:-1]))`, XLA:GPU would have the call write
    # straight into `v` while it still reads it. A barrier gives each result a buffer of its own.
    return [stablehlo.optimization_barrier([result]) for result in results]


def _rough_size(aval: Any) -> float:
    return math.inf if jax.export.is_symbolic_dim(aval.size) else int(aval.size)
