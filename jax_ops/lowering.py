"""Lowers a primitive to a call into our engine, or to its reference where we have no kernels."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import mlir

from jax_ops import targets, views
from jax_ops.layout import Layout
from jax_ops.program import Program
from jax_ops.views import Layouts

PLATFORMS = ("cpu", "cuda")

# XLA aborts the process on a custom call in the scalar body of one of these.
_REDUCERS = {"reduce", "reduce_window", "scatter", "select_and_scatter", "sort"}


def register(
    primitive: Primitive, emit: Callable[..., int], reference: Callable[..., Array]
) -> None:
    """`emit(program, inputs, **params)` adds the instructions, and gives the result's value."""

    def lower_to_engine(
        ctx: Any, *operands: Any, layouts: Layouts, inplace: int | None = None, **params: Any
    ) -> Any:
        _refuse_reducer_body(primitive)
        (result,) = ctx.avals_out
        program = Program([aval.dtype for aval in ctx.avals_in])
        value = program.cast(emit(program, range(len(operands)), **params), result.dtype)
        words = [
            (layout or Layout.dense(aval.shape)).words(result.ndim)
            for aval, layout in zip(ctx.avals_in, layouts, strict=True)
        ]
        aliases = {} if inplace is None else {inplace: 0}
        rule = jax.ffi.ffi_lowering(targets.ELEMENTWISE, operand_output_aliases=aliases)
        return rule(ctx, *operands, call=program.encode([value], words))

    def on_views(*bases: Array, layouts: Layouts, **params: Any) -> Array:
        return reference(*map(views.gather, views.join(bases, layouts)), **params)

    def lower_to_reference(
        ctx: Any, *operands: Any, inplace: int | None = None, **params: Any
    ) -> Any:
        _warn_of_reference()
        return mlir.lower_fun(on_views, multiple_results=False)(ctx, *operands, **params)

    # A cached rule is emitted into a function of its own, from which no reducer can be seen.
    mlir.register_lowering(primitive, lower_to_reference, cacheable=False)
    for platform in PLATFORMS:
        mlir.register_lowering(primitive, lower_to_engine, platform=platform, cacheable=False)


def register_functions(
    primitive: Primitive,
    engine: Callable[..., Array],
    reference: Callable[..., Array],
    *,
    cuda: Callable[..., Array] | None = None,
) -> None:
    """Lowers to traceable functions of the bases and parameters. `cuda` replaces `engine` there."""

    def rule(function: Callable[..., Array], before: Callable[[], None]) -> Callable[..., Any]:
        def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
            before()
            return mlir.lower_fun(function, multiple_results=False)(ctx, *operands, **params)

        return lower

    mlir.register_lowering(primitive, rule(reference, _warn_of_reference), cacheable=False)
    for platform, function in {"cpu": engine, "cuda": cuda or engine}.items():
        lower = rule(function, functools.partial(_refuse_reducer_body, primitive))
        mlir.register_lowering(primitive, lower, platform=platform, cacheable=False)


def _refuse_reducer_body(primitive: Primitive) -> None:
    kind = ir.InsertionPoint.current.block.owner.operation.name.removeprefix("stablehlo.")
    if kind in _REDUCERS:
        name = primitive.name.removeprefix("jax_ops_")
        raise NotImplementedError(
            f"jax_ops.{name}: XLA cannot run a custom call in the body of a {kind}. Use "
            f"jax_ops.reference.{name} there, or apply the op to whole arrays outside it."
        )


@functools.cache
def _warn_of_reference() -> None:
    warnings.warn(
        "jax_ops has no kernels for this platform, so its ops lower to plain jax.numpy. The "
        "accuracy and same-bits guarantees do not hold.",
        RuntimeWarning,
        stacklevel=1,
    )
