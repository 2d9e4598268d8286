"""Which platforms have our kernels, and lowering rules that differ between those and the rest."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from jax.extend.core import Primitive
from jax.interpreters import mlir

from jax_ops.core import flags
from jax_ops.lowering import reducers

WITH_KERNELS = ("cpu", "cuda")


def of(ctx: Any) -> list[str]:
    """Those that a rule is lowering for. An export may have several."""
    return list(ctx.platforms or ctx.module_context.platforms)


def register(
    primitive: Primitive, with_kernels: Callable[..., Any], without_kernels: Callable[..., Any]
) -> None:
    """One lowering rule for the platforms that have our kernels, and one for the rest."""

    @flags.with_standard_promotion
    def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
        ours = [platform in WITH_KERNELS for platform in of(ctx)]
        if all(ours) or not any(ours):
            return (with_kernels if all(ours) else without_kernels)(ctx, *operands, **params)
        refuse_reducer_body(primitive)
        rule = mlir.lower_fun(by_platform().bind, primitive.multiple_results)
        return rule(ctx, *operands, **params)

    @functools.cache
    def by_platform() -> Primitive:
        """JAX can export a rule for each of several platforms only if it may cache them."""
        twin = type(primitive)(primitive.name)
        twin.def_effectful_abstract_eval(primitive.abstract_eval)
        mlir.register_lowering(twin, without_kernels)
        for platform in WITH_KERNELS:
            mlir.register_lowering(twin, with_kernels, platform=platform)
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
