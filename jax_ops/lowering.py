"""Lowers a primitive to a call into our engine, or to its reference where we have no kernels."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import mlir

from jax_ops import targets, views
from jax_ops.layout import Layout
from jax_ops.program import Program
from jax_ops.views import Layouts

PLATFORMS = ("cpu", "cuda")

# How each elementwise primitive adds itself to a program.
EMITTERS: dict[Primitive, Callable[..., int]] = {}

# XLA aborts the process on a custom call in the scalar body of one of these.
_REDUCERS = {"reduce", "reduce_window", "scatter", "select_and_scatter", "sort"}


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

    def on_views(*bases: Array, layouts: Layouts, **params: Any) -> Array:
        return reference(*map(views.rearrange, views.join(bases, layouts)), **params)

    def lower_to_reference(
        ctx: Any, *operands: Any, inplace: int | None = None, **params: Any
    ) -> Any:
        warn_of_reference()
        return mlir.lower_fun(on_views, multiple_results=False)(ctx, *operands, **params)

    EMITTERS[primitive] = emit
    _register_rules(primitive, lower_to_engine, lower_to_reference)


def lower_program(
    ctx: Any,
    operands: Sequence[Any],
    layouts: Layouts,
    program: Program,
    outputs: Sequence[int],
    aliases: Mapping[int, int],
) -> Any:
    """One elementwise call. Its results share a shape, to which the operands' layouts broadcast."""
    words = [
        (layout or Layout.dense(aval.shape)).words(ctx.avals_out[0].ndim)
        for aval, layout in zip(ctx.avals_in, layouts, strict=True)
    ]
    rule = jax.ffi.ffi_lowering(targets.ELEMENTWISE, operand_output_aliases=aliases)
    return rule(ctx, *operands, call=program.encode(outputs, words))


def register_functions(
    primitive: Primitive,
    engine: Callable[..., Array],
    reference: Callable[..., Array],
    *,
    cuda: Callable[..., Array] | None = None,
) -> None:
    """Lowers to traceable functions of the bases and parameters. `cuda` replaces `engine` there."""

    functions = {"cpu": engine, "cuda": cuda or engine}

    def lower_to_engine(ctx: Any, *operands: Any, **params: Any) -> Any:
        refuse_reducer_body(primitive)
        branches = {p: functools.partial(functions[p], **params) for p in platforms(ctx)}
        function, *others = branches.values()
        if cuda and others:
            function = functools.partial(jax.lax.platform_dependent, **branches)
        return mlir.lower_fun(function, multiple_results=False)(ctx, *operands)

    def lower_to_reference(ctx: Any, *operands: Any, **params: Any) -> Any:
        warn_of_reference()
        return mlir.lower_fun(reference, multiple_results=False)(ctx, *operands, **params)

    _register_rules(primitive, lower_to_engine, lower_to_reference)


def custom_call(
    name: str,
    target: str,
    operands: Sequence[Array],
    words: Sequence[int],
    results: Sequence[jax.ShapeDtypeStruct],
) -> Array:
    """The first result of a call, which a profile shows under `name` rather than as `ffi_call`."""
    types = tuple((result.shape, result.dtype) for result in results)
    first: Array = _call_primitive(name, target).bind(*operands, words=tuple(words), types=types)[0]
    return first


@functools.cache
def _call_primitive(name: str, target: str) -> Primitive:
    def abstract_eval(first: Any, *_: Any, words: Any, types: Any) -> list[Any]:
        whole = first.sharding.update(spec=jax.P())
        return [first.update(shape=s, dtype=d, weak_type=False, sharding=whole) for s, d in types]

    def lower(ctx: Any, *operands: Any, words: Any, types: Any) -> Any:
        return jax.ffi.ffi_lowering(target)(ctx, *operands, call=np.array(words, np.int64))

    primitive = Primitive(f"jax_ops_{name}")
    primitive.multiple_results = True
    primitive.def_abstract_eval(abstract_eval)
    mlir.register_lowering(primitive, lower)
    return primitive


def platforms(ctx: Any) -> list[str]:
    return list(ctx.platforms or ctx.module_context.platforms)


def _register_rules(
    primitive: Primitive, to_engine: Callable[..., Any], to_reference: Callable[..., Any]
) -> None:
    """Our platforms share the default rule: JAX 0.12 cannot export two uncached ones at once."""

    def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
        rule = to_engine if set(platforms(ctx)) <= set(PLATFORMS) else to_reference
        return rule(ctx, *operands, **params)

    # A cached rule is emitted into a function of its own, from which no reducer can be seen.
    mlir.register_lowering(primitive, lower, cacheable=False)
    for platform in ("rocm", "tpu"):
        mlir.register_lowering(primitive, to_reference, platform=platform, cacheable=False)


def refuse_reducer_body(primitive: Primitive) -> None:
    kind = ir.InsertionPoint.current.block.owner.operation.name.removeprefix("stablehlo.")
    if kind in _REDUCERS:
        name = primitive.name.removeprefix("jax_ops_")
        raise NotImplementedError(
            f"jax_ops.{name}: XLA cannot run a custom call in the body of a {kind}. Use "
            f"jax_ops.reference.{name} there, or apply the op to whole arrays outside it."
        )


@functools.cache
def warn_of_reference() -> None:
    warnings.warn(
        "jax_ops has no kernels for this platform, so its ops lower to plain jax.numpy. The "
        "accuracy and same-bits guarantees do not hold.",
        RuntimeWarning,
        stacklevel=1,
    )
