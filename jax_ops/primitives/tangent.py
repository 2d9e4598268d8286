"""A tangent times a derivative kernel, in one call that is linear in the tangent.

Narrow floats work in float32 throughout, so a derivative that is out of their range can still
scale a tangent into it.
"""

import functools
from collections.abc import Sequence
from typing import Any

from jax import Array

from jax_ops.core import views
from jax_ops.core.dtypes import DType
from jax_ops.core.registry import call
from jax_ops.core.views import Operand
from jax_ops.native.kernels import WIDER
from jax_ops.native.program import Program
from jax_ops.primitives import autodiff
from jax_ops.primitives.elementwise import Elementwise
from jax_ops.primitives.record import ElementwiseOp


def scale(tangent: Operand, derivative: ElementwiseOp, *operands: Operand) -> Array:
    """tangent * derivative(*operands), where all have one dtype."""
    return _kind_of(derivative).apply([tangent, *operands], dtype=tangent.dtype)


class _Scaled(Elementwise):
    def __init__(self, derivative: ElementwiseOp) -> None:
        super().__init__(f"times_{derivative.name}")
        self._derivative = derivative

    def emit(self, program: Program, inputs: Sequence[int], /, dtype: DType, **_: Any) -> int:
        assert self._derivative.kernel is not None
        working = WIDER.get(dtype, dtype)
        slope = program.apply(self._derivative.kernel, inputs[1:], working)
        return program.apply("multiply", [inputs[0], slope], working)

    def reference(self, *arrays: Array, **_: Any) -> Array:
        tangent, *operands = arrays
        return tangent * self._derivative.reference(*operands)

    def result_type(self, avals: Sequence[Any], /, dtype: DType, **_: Any) -> tuple[DType, bool]:
        return dtype, all(aval.weak_type for aval in avals)

    def jvp(self, bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = self.primitive.bind(*bases, **params)
        operands, tangents = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
        return result, autodiff.add_up(_tangent_terms(self._derivative, operands, tangents), result)

    def transpose(self, cotangent: Any, /, *bases: Any, **params: Any) -> Sequence[Array | None]:
        layouts = params["layouts"]
        cotangent, tangent, *operands = views.join([cotangent, *bases], (None, *layouts))
        cotangents: list[Array | None] = [None] * len(bases)
        if not autodiff.is_zero(cotangent):
            scaled = scale(cotangent, self._derivative, *operands)
            cotangents[0] = autodiff.operand_cotangent(scaled, tangent, layouts[0])
        return cotangents


_kind_of = functools.cache(_Scaled)


def _tangent_terms(
    derivative: ElementwiseOp, primals: Sequence[Operand], tangents: Sequence[Any]
) -> list[Operand]:
    """The product rule."""
    (factor, *operands), (factor_tangent, *operand_tangents) = primals, tangents
    terms: list[Operand] = []
    if not autodiff.is_zero(factor_tangent):
        terms.append(scale(factor_tangent, derivative, *operands))
    if derivative.differentiable and not all(map(autodiff.is_zero, operand_tangents)):
        working = WIDER.get(factor.dtype, factor.dtype)
        wanted = [working, *derivative.promoted_dtypes(working, operands)]
        wide_factor, *wide = map(autodiff.cast, primals, wanted)
        slope = derivative.function(*wide)
        for term in autodiff.tangent_terms(derivative, working, slope, wide, operand_tangents):
            terms.append(autodiff.cast(call("multiply", wide_factor, term), factor.dtype))
    return terms
