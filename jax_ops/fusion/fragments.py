"""The instructions of one elementwise equation, ready to be included in a region's program."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal, Primitive

from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import Declined, Function, Rule, call
from jax_ops.native.program import MAX_ARRAYS, Program
from jax_ops.ops.arithmetic import add, negative, subtract
from jax_ops.primitives.elementwise import Elementwise
from jax_ops.primitives.kind import KINDS
from jax_ops.primitives.record import kernel_of

Parameters = tuple[tuple[str, Any], ...]

# They say where the data lies, and not what is computed.
_PLACEMENT = ("layouts", "inplace", "sharding")

# Enough to follow a constant exponent through the derivative of `pow`.
_FOLDED_KERNELS: dict[str, Any] = {
    kernel_of(add): np.add,
    kernel_of(subtract): np.subtract,
    kernel_of(negative): np.negative,
}


@dataclass(frozen=True, eq=False)
class Fragment:
    program: Program  # Its inputs are the equation's, and then the constants.
    constants: tuple[np.generic, ...]
    result: int

    def fold(self, inputs: Sequence[Any]) -> Any:
        """The result, if every input is a known float and the work is simple; or else None."""
        if not all(isinstance(x, np.floating) for x in inputs):
            return None
        values = dict(zip(self.program.inputs, inputs, strict=True))
        for (kernel, operands), value in self.program.instructions.items():
            if kernel not in _FOLDED_KERNELS:
                return None
            with np.errstate(all="ignore"):
                values[value] = _FOLDED_KERNELS[kernel](*(values[x] for x in operands))
        return values[self.result]


def fragment_of(eqn: JaxprEqn, rule: Rule, strict: bool, known: Sequence[Any]) -> Fragment | None:
    """None unless the equation is elementwise. `known` holds each operand's value, or None.

    Raises `Declined` if our kernels cannot compute it in these dtypes or with these parameters.
    """
    formula = rule.formula if strict else rule.fast_formula
    is_ours = isinstance(KINDS.get(eqn.primitive), Elementwise)
    if not (is_ours or formula) or len(eqn.invars) > MAX_ARRAYS // 2:
        return None
    types = tuple(aval.dtype for aval in jaxprs.types(eqn.invars, eqn.outvars))
    params = tuple(item for item in eqn.params.items() if item[0] not in _PLACEMENT)
    if is_ours:
        return _fragment_of_op(eqn.primitive, params, types)
    if rule.reads_constants:
        params += (("constants", tuple(known)),)
    found = _fragment_of_formula(formula, params, types)
    if isinstance(found, str):
        raise Declined(found)
    return found


def _emit(primitive: Primitive, program: Program, inputs: Sequence[int], params: Any) -> int:
    kind = KINDS[primitive]
    assert isinstance(kind, Elementwise)
    return kind.emit(program, inputs, **params)


@functools.lru_cache(maxsize=4096)
def _fragment_of_op(primitive: Primitive, params: Parameters, types: Sequence[DType]) -> Fragment:
    *given, wanted = types
    program = Program(given)
    result = _emit(primitive, program, range(len(given)), dict(params))
    return Fragment(program, (), program.cast(result, wanted))


@functools.lru_cache(maxsize=4096)
def _fragment_of_formula(
    formula: Function, params: Parameters, types: Sequence[DType]
) -> Fragment | str:
    """Traces the formula on scalars. If it declines, this gives the reason, which is cached too."""
    for dtype in types:
        if not isinstance(dtype, np.dtype) or dtype not in dtypes.ALL:
            return f"we have no kernels for {dtype}"
    *operands, result = (jax.ShapeDtypeStruct((), dtype) for dtype in types)
    try:
        # With 64 bits, a Python number in a formula is rounded once, and the same way in each mode.
        with jax.enable_x64():
            jaxpr, constants, _ = jaxprs.trace(
                lambda *xs: call(formula, xs, dict(params, result=result)), *operands
            )
    except Declined as declined:
        return str(declined)
    except TypeError as refusal:  # One of our ops does not accept the dtype.
        return str(refusal).partition(";")[0]

    if jaxprs.types(jaxpr.outvars)[0].dtype != result.dtype:
        return f"our op does not give {result.dtype}"
    return _fragment_of_jaxpr(jaxpr, constants)


def _fragment_of_jaxpr(jaxpr: Any, constants: Sequence[Any]) -> Fragment:
    """From an opened jaxpr of our elementwise ops on scalars."""
    operands = jaxpr.invars[len(constants) :]
    program = Program([var.aval.dtype for var in operands])
    values = dict(zip(operands, program.inputs, strict=True))
    numbers: list[Any] = []

    def constant(value: Any, dtype: DType) -> int:
        numbers.append(np.asarray(value, dtype)[()])
        return program.add_input(dtype)

    def read(atom: Any, computed_in: DType) -> int:
        if isinstance(atom, Literal):
            (aval,) = jaxprs.types([atom])
            return constant(atom.val, computed_in if aval.weak_type else aval.dtype)
        return values[atom]

    for var, value in zip(jaxpr.invars, constants, strict=False):
        values[var] = constant(value, var.aval.dtype)
    for eqn in jaxpr.eqns:
        params = {name: value for name, value in eqn.params.items() if name not in _PLACEMENT}
        inputs = [read(atom, params["dtype"]) for atom in eqn.invars]
        emitted = _emit(eqn.primitive, program, inputs, params)
        values[eqn.outvars[0]] = program.cast(emitted, eqn.outvars[0].aval.dtype)
    return Fragment(program, tuple(numbers), values[jaxpr.outvars[0]])
