"""Translates elementwise work: the instructions of our kernels, and XLA's own on integers."""

import functools
from collections.abc import Sequence
from typing import Any

from jax_ops.compiler import arithmetic
from jax_ops.core import dtypes
from jax_ops.core.dtypes import BOOL, DType
from jax_ops.fusion.compiled.translation import (
    BY_ROLE,
    Parts,
    Translator,
    part_dtypes,
    translates,
)
from jax_ops.fusion.graph import Role, Step
from jax_ops.fusion.rules.rule import Declined
from jax_ops.native.kernels import KERNELS


def _elementwise(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    assert step.fragment is not None
    program = step.fragment.program
    found = dict(zip(program.inputs, operands, strict=True))
    for (kernel, inputs), result in program.instructions.items():
        found[result] = instruction(
            t, kernel, [found[i] for i in inputs], program.dtypes[inputs[-1]]
        )
    return [found[step.fragment.result]]


BY_ROLE[Role.ELEMENTWISE] = _elementwise


def instruction(t: Translator, kernel: str, operands: Sequence[Parts], dtype: DType) -> Parts:
    """The kernel's result on operands of one shape, of which the last has this dtype."""
    result, x = KERNELS[kernel].results[dtype], operands[0]
    if kernel.startswith("as_"):
        return cast(t, x, dtype, result)
    if kernel == "where":
        return choose(t, x, *operands[1:])
    if kernel == "complex":
        return x + operands[1]
    if kernel == "real":
        return x[:1]
    if kernel == "imag":
        return x[1:] or t.full(0, x[0].shape, dtype)
    if kernel == "conj":
        return x[0], *(t.b.map("negative", part) for part in x[1:])
    is_by_parts = dtype in dtypes.COMPLEX and kernel in ("add", "subtract", "negative")
    if is_by_parts or arithmetic.has(kernel, dtype):
        return tuple(t.b.map(kernel, *parts) for parts in zip(*operands, strict=True))
    return _call_kernel(t, kernel, operands, dtype)


def _call_kernel(t: Translator, kernel: str, operands: Sequence[Parts], dtype: DType) -> Parts:
    shape, own = operands[0][0].shape, part_dtypes(KERNELS[kernel].results[dtype])
    packed = list(map(t.packed, operands))
    whole = (*shape, 2) if len(own) == 2 else shape
    result = t.b.apply(KERNELS[kernel].code, dtype, packed, len(shape), whole, own[0])
    return t.unpacked(result, len(own))


def cast(t: Translator, x: Parts, source: DType, target: DType) -> Parts:
    own, wanted = part_dtypes(source)[0], part_dtypes(target)
    if source == target:
        return x
    if not arithmetic.has_cast(own, wanted[0]):
        return _call_kernel(t, f"as_{target.name}", [x], source)
    parts = [t.b.cast(part, wanted[0]) for part in x]
    if target == BOOL:
        return (functools.reduce(functools.partial(t.b.map, "bitwise_or"), parts),)
    return (*parts, *t.full(0, x[0].shape, wanted[0]))[: len(wanted)]


def choose(t: Translator, condition: Parts, x: Parts, y: Parts) -> Parts:
    return tuple(t.b.map("where", condition[0], *parts) for parts in zip(x, y, strict=True))


@translates("select_n")
def _select(t: Translator, which: Parts, *cases: Parts) -> Parts:
    """XLA takes an index that is out of range to the nearest case."""
    if which[0].dtype == BOOL:
        return choose(t, which, cases[-1], cases[0])
    found = cases[0]
    for position, case in enumerate(cases[1:], 1):
        found = choose(t, (t.b.map("greater_equal", which[0], position),), case, found)
    return tuple(t.b.broadcast(part, cases[0][0].shape) for part in found)


@translates("bitcast_convert_type")
def _bitcast(t: Translator, x: Parts, *, result: Any) -> Parts:
    if len(x) > 1 or x[0].shape != result.shape or BOOL in (x[0].dtype, result.dtype):
        raise Declined("it changes the size of an element")
    return (t.b.map("bitcast", x[0], dtype=result.dtype),)


def _on_integers(name: str, op: str) -> None:
    @translates(name)
    def translate(t: Translator, *operands: Parts) -> Parts:
        if operands[0][0].dtype not in dtypes.INTEGERS:
            raise Declined("we compile it on integers")
        return (t.b.map(op, *(x for (x,) in operands)),)


for _name in ("clz", "population_count", "shift_right_arithmetic", "shift_right_logical"):
    _on_integers(_name, _name)
for _name, _op in {"shift_left": "left_shift", "div": "quotient", "rem": "rest"}.items():
    _on_integers(_name, _op)


def _total_order(name: str, op: str) -> None:
    """-NaN < -inf < -0 < +0 < inf < NaN."""

    @translates(name)
    def translate(t: Translator, *operands: Parts) -> Parts:
        ranks = []
        for x, *imaginary in operands:
            if imaginary:
                raise Declined("we do not order complex numbers by their bits")
            if x.dtype in dtypes.FLOATS:
                signed = dtypes.SIGNED[x.dtype.itemsize.bit_length() - 1]
                x = t.b.map("bitcast", x, dtype=signed)
                sign = t.b.map("shift_right_arithmetic", x, 8 * signed.itemsize - 1)
                x = t.b.map("bitwise_xor", x, t.b.map("shift_right_logical", sign, 1))
            ranks.append(x)
        return (t.b.map(op, *ranks),)


for _name, _op in {"eq_to": "equal", "le_to": "less_equal", "lt_to": "less"}.items():
    _total_order(_name, _op)
