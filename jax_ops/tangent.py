"""A tangent times a derivative kernel, in one call that is linear in the tangent.

Narrow floats work in float32 throughout, so a derivative that is out of their range can still
scale a tangent into it.
"""

from collections.abc import Sequence
from typing import Any

import jax
from jax import Array
from jax.interpreters import ad

from jax_ops import autodiff, broadcasting, lowering
from jax_ops.kernels import WIDER
from jax_ops.primitive import broadcasting_primitive
from jax_ops.program import Program
from jax_ops.record import Op, call


def scale(tangent: Array, derivative: Op, *operands: Array) -> Array:
    """tangent * derivative(*operands), where all have one dtype."""
    result: Array = tangent_p.bind(
        *broadcasting.vary_alike([tangent, *operands]),
        derivative=derivative,
        dtype=jax.typeof(tangent).dtype,
    )
    return result


def _abstract_eval(*avals: Any, derivative: Op, dtype: Any) -> Any:
    weak_type = all(aval.weak_type for aval in avals)
    return broadcasting.result_aval(derivative.name, avals, dtype, weak_type)


def _emit(program: Program, inputs: Sequence[int], *, derivative: Op, dtype: Any) -> int:
    assert derivative.kernel is not None
    working = WIDER.get(dtype, dtype)
    slope = program.apply(derivative.kernel, inputs[1:], working)
    return program.apply("multiply", [inputs[0], slope], working)


def _reference(tangent: Array, *operands: Array, derivative: Op, dtype: Any) -> Array:
    return tangent * derivative.reference(*operands)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, derivative: Op, dtype: Any) -> Any:
    (factor, *operands), (factor_tangent, *operand_tangents) = primals, tangents
    result = scale(factor, derivative, *operands)
    terms = []
    if not autodiff.is_zero(factor_tangent):
        terms.append(scale(factor_tangent, derivative, *operands))
    if derivative.differentiable and not all(map(autodiff.is_zero, operand_tangents)):
        working = WIDER.get(dtype, dtype)
        wide = [autodiff.cast(x, working) for x in operands]
        slope = derivative.function(*wide)
        for term in autodiff.tangent_terms(derivative, working, slope, wide, operand_tangents):
            terms.append(
                autodiff.cast(call("multiply", autodiff.cast(factor, working), term), dtype)
            )
    return result, autodiff.add_up(terms, result)


def _transpose(cotangent: Any, tangent: Any, *operands: Any, derivative: Op, dtype: Any) -> Any:
    scaled = None
    if not autodiff.is_zero(cotangent):
        scaled = broadcasting.unbroadcast(
            scale(cotangent, derivative, *operands), tangent.aval.shape
        )
    return [scaled] + [None] * len(operands)


tangent_p = broadcasting_primitive("tangent", _abstract_eval)
lowering.register(tangent_p, _emit, _reference)
ad.primitive_jvps[tangent_p] = _jvp
ad.primitive_transposes[tangent_p] = _transpose
