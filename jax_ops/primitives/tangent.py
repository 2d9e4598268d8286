"""A tangent times a derivative kernel, in one call that is linear in the tangent.

Narrow floats work in float32 throughout, so a derivative that is out of their range can still
scale a tangent into it.
"""

import functools
from collections.abc import Sequence
from typing import Any

from jax import Array
from jax.extend.core import Primitive

from jax_ops.core import views
from jax_ops.core.dtypes import DType
from jax_ops.core.registry import call
from jax_ops.core.views import Layouts, Operand
from jax_ops.lowering import calls as lowering
from jax_ops.native.kernels import WIDER
from jax_ops.native.program import Program
from jax_ops.primitives import autodiff, broadcasting
from jax_ops.primitives.elementwise import bind, broadcasting_primitive
from jax_ops.primitives.record import ElementwiseOp


def scale(tangent: Operand, derivative: ElementwiseOp, *operands: Operand) -> Array:
    """tangent * derivative(*operands), where all but an integer exponent have one dtype."""
    return bind(_primitive_of(derivative), [tangent, *operands], dtype=tangent.dtype)


@functools.cache
def _primitive_of(derivative: ElementwiseOp) -> Primitive:
    def abstract_eval(*avals: Any, layouts: Layouts, dtype: DType) -> Any:
        weak_type = all(aval.weak_type for aval in avals)
        return broadcasting.result_aval(derivative.name, avals, layouts, dtype, weak_type)

    def emit(program: Program, inputs: Sequence[int], *, dtype: DType) -> int:
        assert derivative.kernel is not None
        working = WIDER.get(dtype, dtype)
        slope = program.apply(derivative.kernel, inputs[1:], working)
        return program.apply("multiply", [inputs[0], slope], working)

    def reference(tangent: Array, *operands: Array, dtype: DType) -> Array:
        return tangent * derivative.reference(*operands)

    def jvp(bases: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        result = primitive.bind(*bases, **params)
        operands, tangents = (views.join(xs, params["layouts"]) for xs in (bases, tangents))
        return result, autodiff.add_up(_tangent_terms(derivative, operands, tangents), result)

    def transpose(cotangent: Any, *bases: Any, layouts: Layouts, dtype: DType) -> Any:
        cotangent, tangent, *operands = views.join([cotangent, *bases], (None, *layouts))
        cotangents: list[Array | None] = [None] * len(bases)
        if not autodiff.is_zero(cotangent):
            scaled = scale(cotangent, derivative, *operands)
            cotangents[0] = autodiff.operand_cotangent(scaled, tangent, layouts[0])
        return cotangents

    primitive = broadcasting_primitive(f"times_{derivative.name}", abstract_eval)
    lowering.register(primitive, emit, reference)
    primitive.def_jvp(jvp)
    primitive.def_transpose(transpose)
    return primitive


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
