"""Lowers a primitive to a call into our engine, or to its reference where we have no kernels."""

import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from jax_ops.core import flags, sharding, views
from jax_ops.core.layout import Layout
from jax_ops.core.views import Layouts, View
from jax_ops.lowering import partition, reducers
from jax_ops.lowering.partition import Devices
from jax_ops.native import cuda, targets
from jax_ops.native.program import Program
from jax_ops.primitives.base import OpPrimitive

PLATFORMS = ("cpu", "cuda")

# How each elementwise primitive adds itself to a program.
EMITTERS: dict[Primitive, Callable[..., int]] = {}


def register(
    primitive: Primitive, emit: Callable[..., int], reference: Callable[..., Array]
) -> None:
    """`emit(program, inputs, **params)` adds the instructions, and gives the result's value."""

    def lower_to_engine(
        ctx: Any, *operands: Any, layouts: Layouts, inplace: int | None = None, **params: Any
    ) -> Any:
        refuse_reducer_body(primitive)
        (result,) = ctx.avals_out
        program = Program([aval.dtype for aval in ctx.avals_in])
        value = program.cast(emit(program, range(len(operands)), **params), result.dtype)
        aliases = {} if inplace is None else {inplace: 0}
        return lower_program(ctx, operands, layouts, program, [value], aliases)

    def on_views(*bases: Array, layouts: Layouts, inplace: int | None = None, **params: Any) -> Any:
        return reference(*map(views.rearrange, views.join(bases, layouts)), **params)

    EMITTERS[primitive] = emit
    _register_rules(primitive, lower_to_engine, on_views)


def lower_program(
    ctx: Any,
    operands: Sequence[Any],
    layouts: Layouts,
    program: Program,
    outputs: Sequence[int],
    aliases: Mapping[int, int],
) -> Any:
    """One elementwise call. Its results share a shape, to which the operands' layouts broadcast."""
    shape, devices = ctx.avals_out[0].shape, Devices.of(ctx)
    if devices.count == 1:
        words = [
            (layout or Layout.dense(aval.shape)).words(len(shape))
            for aval, layout in zip(ctx.avals_in, layouts, strict=True)
        ]
        encoded = program.encode(outputs, words).tolist()
        return lower_call(ctx, targets.ELEMENTWISE, operands, encoded, aliases)

    def call(inputs: Sequence[View], split: int, aliases: Mapping[int, int]) -> list[Array]:
        return custom_calls(
            ctx.primitive.name.removeprefix("jax_ops_"),
            targets.ELEMENTWISE,
            [x.base for x in inputs],
            program.encode(outputs, [x.layout.words() for x in inputs]).tolist(),
            [jax.ShapeDtypeStruct(inputs[0].shape, aval.dtype) for aval in ctx.avals_out],
            split,
            aliases,
        )

    def on_shard(count: int, *inputs: View) -> list[Array]:
        if count == 1:
            return call(inputs, 0, {} if 0 in shape else aliases)
        # Several operands are split along every axis, at the cost of copying strided ones.
        order, free = list(range(len(shape))), len(shape)
        if len(inputs) == 1:
            order, free = partition.free_first(inputs[0], order)
        turned = [x.transpose(order) for x in inputs]
        results = call(*partition.spread(turned, free, count), {})  # XLA would drop the aliases.
        return [y.reshape(turned[0].shape).transpose(np.argsort(order)) for y in results]

    def on_devices(*bases: Array) -> Any:
        inputs = [x.broadcast_to(shape) for x in views.of_all(bases, layouts)]
        return devices.run(on_shard, inputs, [range(len(shape))] * len(inputs))

    return mlir.lower_fun(on_devices)(ctx, *operands)


def register_functions(
    primitive: Primitive,
    engine: Callable[..., Array],
    reference: Callable[..., Array],
    *,
    cuda: Callable[..., Array] | None = None,
) -> None:
    """Lowers to traceable functions of the bases and parameters. `cuda` replaces `engine` there.

    Those two also take the `devices`.
    """

    functions = {"cpu": engine, "cuda": cuda or engine}

    def lower_to_engine(ctx: Any, *operands: Any, **params: Any) -> Any:
        refuse_reducer_body(primitive)
        params["devices"] = Devices.of(ctx)
        branches = {p: functools.partial(functions[p], **params) for p in platforms(ctx)}
        function, *others = branches.values()
        if cuda and others:
            function = functools.partial(jax.lax.platform_dependent, **branches)
        return mlir.lower_fun(function, multiple_results=False)(ctx, *operands)

    _register_rules(primitive, lower_to_engine, reference)


def custom_call(
    name: str,
    target: str,
    operands: Sequence[Array],
    words: Sequence[int],
    results: Sequence[jax.ShapeDtypeStruct],
    split: int = 0,
) -> Array:
    """The first result of `custom_calls`."""
    return custom_calls(name, target, operands, words, results, split, {})[0]


def custom_calls(
    name: str,
    target: str,
    operands: Sequence[Array],
    words: Sequence[int],
    results: Sequence[jax.ShapeDtypeStruct],
    split: int,
    aliases: Mapping[int, int],
) -> list[Array]:
    """The results of a call, which a profile shows under `name` rather than as `ffi_call`.

    `split` is from `partition.spread`, or 0 for a call that XLA must keep in one piece.
    """
    found: list[Array] = _call_primitive(name, target).bind(
        *operands,
        words=tuple(words),
        types=tuple((result.shape, result.dtype) for result in results),
        split=split,
        aliases=tuple(aliases.items()),
    )
    return found


@functools.cache
def _call_primitive(name: str, target: str) -> Primitive:
    def abstract_eval(*avals: Any, types: Any, **_: Any) -> list[Any]:
        return [sharding.result(name, avals, s, (), dtype=d, weak_type=False) for s, d in types]

    def lower(ctx: Any, *operands: Any, words: Any, types: Any, split: int, aliases: Any) -> Any:
        return lower_call(ctx, target, operands, words, dict(aliases), split)

    primitive = OpPrimitive(f"jax_ops_{name}")
    primitive.multiple_results = True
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
    """Emits a custom call with the avals of `ctx`. Every call of ours is made here.

    `words` is the call's attribute, and `aliases` maps an operand to the result that overwrites it.
    XLA may cut the call along its first `split` axes, one piece to a device.
    """
    sharding.refuse_partial_shard_map_under_gspmd(ctx)
    reducers.check_when_complete(ctx.module_context.module)
    rule = jax.ffi.ffi_lowering(
        target,
        operand_output_aliases=aliases,
        extra_attributes=partition.attributes(ctx.avals_in, ctx.avals_out, split),
    )
    call = np.array(words, np.int64)
    if "cuda" not in platforms(ctx):
        return list(rule(ctx, *operands, call=call))
    cuda.queue_kernel(ctx, target, words)
    # XLA:GPU reads an operand that is a slice where it lies, but fails to compile a call in which
    # one such operand is a slice of another. So only the largest is left open to that.
    largest = max(range(len(operands)), key=lambda index: _rough_size(ctx.avals_in[index]))
    guarded = [
        x if index == largest and index not in aliases else stablehlo.optimization_barrier([x])
        for index, x in enumerate(operands)
    ]
    results: Sequence[Any] = rule(ctx, *guarded, call=call)
    # Where an update follows, as in `v.at[1:].set(op(v[:-1]))`, XLA:GPU would have the call write
    # straight into `v` while it still reads it. A barrier gives each result a buffer of its own.
    return [stablehlo.optimization_barrier([result]) for result in results]


def _rough_size(aval: Any) -> float:
    return math.inf if jax.export.is_symbolic_dim(aval.size) else int(aval.size)


def platforms(ctx: Any) -> list[str]:
    return list(ctx.platforms or ctx.module_context.platforms)


def _register_rules(
    primitive: Primitive, to_engine: Callable[..., Any], reference: Callable[..., Array]
) -> None:
    def to_reference(ctx: Any, *operands: Any, **params: Any) -> Any:
        warn_of_reference()
        function, (result,) = functools.partial(reference, **params), ctx.avals_out
        if result.sharding.mesh.explicit_axes:  # jax.numpy refuses some shardings that we take.
            function = jax.sharding.auto_axes(function, out_sharding=result.sharding)
        return mlir.lower_fun(function, multiple_results=False)(ctx, *operands)

    register_by_platform(primitive, to_engine, to_reference)


def register_by_platform(
    primitive: Primitive, to_engine: Callable[..., Any], to_other: Callable[..., Any]
) -> None:
    """One lowering rule for the platforms that have our kernels, and one for the rest."""

    @flags.with_standard_promotion
    def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
        ours = [platform in PLATFORMS for platform in platforms(ctx)]
        if all(ours) or not any(ours):
            return (to_engine if all(ours) else to_other)(ctx, *operands, **params)
        refuse_reducer_body(primitive)
        rule = mlir.lower_fun(by_platform().bind, primitive.multiple_results)
        return rule(ctx, *operands, **params)

    @functools.cache
    def by_platform() -> Primitive:
        """JAX can export a rule for each of several platforms only if it may cache them."""
        twin = type(primitive)(primitive.name)
        twin.def_effectful_abstract_eval(primitive.abstract_eval)
        mlir.register_lowering(twin, to_other)
        for platform in PLATFORMS:
            mlir.register_lowering(twin, to_engine, platform=platform)
        return twin

    # A cached rule is emitted into a function of its own, from which no reducer can be seen.
    mlir.register_lowering(primitive, lower, cacheable=False)


def refuse_reducer_body(primitive: Primitive) -> None:
    reducers.check_insertion_point(primitive.name.removeprefix("jax_ops_"))


@functools.cache
def warn_of_reference() -> None:
    warnings.warn(
        "jax_ops has no kernels for this platform, so its ops lower to plain jax.numpy. The "
        "accuracy and same-bits guarantees do not hold.",
        RuntimeWarning,
        stacklevel=1,
    )
