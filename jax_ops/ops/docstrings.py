"""Completes an op's docstring from its record, so that its dtypes and bound are stated once.

This runs for every op at import. So it asks about one dtype of each kind, and caches its answers.
"""

import functools
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from jax_ops.core import dtypes, promotion
from jax_ops.core.dtypes import DType
from jax_ops.core.registry import Bound, Op
from jax_ops.ops.bounds import COMPLEX_BOUNDS, COMPLEX_DERIVATIVE_BOUNDS, DERIVATIVE_BOUND
from jax_ops.primitives.record import ElementwiseOp

# An op treats all the dtypes of a kind alike.
DTYPE_KINDS: dict[str, Sequence[DType]] = {
    "bools": [dtypes.BOOL],
    "integers": dtypes.INTEGERS,
    "8- and 16-bit floats": dtypes.NARROW,
    "float32": [dtypes.FLOAT32],
    "float64": [dtypes.FLOAT64],
    "complex numbers": dtypes.COMPLEX,
}

_INPLACE = "the position of an operand whose buffer the result may reuse."
# As many words as fit in a line. `textwrap` would add milliseconds to the import.
_LINE = re.compile(r"(.{1,86})(?: |$)")


def complete(function: Callable[..., Any], op: Op) -> None:
    """Adds to the function's docstring the sections "Dtypes" and "Accuracy", unless it has them."""
    text = inspect.cleandoc(function.__doc__ or "")
    for title, sentences in (("Dtypes", _dtype_sentences), ("Accuracy", _accuracy_sentences)):
        if f"\n{title}:\n" not in text:
            text += f"\n\n{title}:\n{_indented(' '.join(sentences(op)))}"
    function.__doc__ = text


def with_arguments(summary: str, operands: Sequence[str]) -> str:
    """The docstring of an elementwise op that takes these operands, and `inplace`."""
    if len(operands) == 1:
        meaning = "an array, a scalar or a `View`."
    else:
        meaning = "arrays, scalars or `View`s. They broadcast, and promote to one dtype."
    arguments = f"Args:\n  {', '.join(operands)}: {meaning}\n  inplace: {_INPLACE}"
    return f"{summary}\n\n{arguments}"


def _indented(paragraph: str) -> str:
    return "\n".join(f"  {line}" for line in _LINE.findall(paragraph))


@functools.cache
def _promotions(rule: promotion.Rule, arity: int) -> dict[str, DType]:
    """For each kind of operand, the dtype that the rule promotes it to."""
    with jax.enable_x64(), jax.numpy_dtype_promotion("standard"):
        return {kind: rule([members[0]] * arity)[0] for kind, members in DTYPE_KINDS.items()}


def treatment(op: Op, kind: str) -> str:
    """What the op does with operands of this kind, as a sentence with a gap for the kind."""
    dtype = DTYPE_KINDS[kind][0]
    if not isinstance(op, ElementwiseOp):
        return "Takes {}." if op.computes_in(dtype) else "Refuses {}."
    promoted = _promotions(op.promote, op.arity)[kind]
    if not op.accepts(promoted):
        return "Refuses {}."
    if promoted == dtype:
        return "Computes in {}."
    if promoted == dtypes.BOOL:
        return "Converts {} to bool."
    return "Promotes {} to a float." if promoted.kind == "f" else "Promotes {} to an integer."


def _dtype_sentences(op: Op) -> Iterator[str]:
    kinds = defaultdict(list)
    for kind in DTYPE_KINDS:
        kinds[treatment(op, kind)].append(kind)
    # What it computes in or takes comes first, and what it refuses last.
    for sentence in sorted(kinds, key=lambda sentence: (sentence.startswith("Refuses"), sentence)):
        *others, last = kinds[sentence]
        yield sentence.format(f"{', '.join(others)} and {last}" if others else last)
    if not isinstance(op, ElementwiseOp):
        return
    if op.accepts(dtypes.FLOAT32) and op.result_dtype(dtypes.FLOAT32) == dtypes.BOOL:
        yield "The result is bool."
    elif op.accepts(dtypes.COMPLEX[0]) and op.result_dtype(dtypes.COMPLEX[0]) == dtypes.FLOAT32:
        yield "The result is real."


def _accuracy_sentences(op: Op) -> Iterator[str]:
    bound = op.bound
    if bound is None:
        yield "Exact: nothing is rounded."
        return
    if bound.from_order:
        yield "It has the bits of the documented order of operations, on every device."
        return
    if bound.narrow == bound.float64 == 0.5:
        yield "Correctly rounded in every real float."
    else:
        narrow, wide = _within(bound.narrow), _within(bound.float64)
        if bound.float64 == 1:
            wide = "under 1 ULP off"  # That bound is strict, so that exact cases are exact.
        yield f"In float32 and shorter floats it is {narrow}, and in float64 {wide}."
    if bound.absolute_below:
        yield f"A result under {bound.absolute_below:g} in size is measured in ULP of 1."
    if bound.scope:
        yield bound.scope
    if not isinstance(op, ElementwiseOp):
        if op.computes_in(dtypes.COMPLEX[0]):
            yield "So is each part of a complex result."
        return
    if op.accepts(dtypes.COMPLEX[0]):
        yield from _complex_sentences(bound)
    if op.differentiable:
        in_float64 = f", or {bound.float64_derivative:g} in float64"
        if bound.float64_derivative == DERIVATIVE_BOUND:
            in_float64 = ""
        yield f"First derivatives in real floats are within {DERIVATIVE_BOUND:g} ULP{in_float64}."


def _within(ulps: float) -> str:
    return "correctly rounded" if ulps == 0.5 else f"within {ulps:g} ULP"


def _complex_sentences(bound: Bound) -> Iterator[str]:
    single, double = COMPLEX_BOUNDS["float32"], COMPLEX_BOUNDS["float64"]
    measure = "in norm" if bound.complex_in_norm else "in each part"
    yield f"In complex64 it is within {single:g} ULP {measure}, and in complex128 {double:g}."
    if bound.complex_derivative:
        single, double = COMPLEX_DERIVATIVE_BOUNDS.values()
        yield f"Its first derivative there is within {single:g} and {double:g} ULP in norm."
    if limit := bound.complex_exponent_limit:
        yield f"Those two bounds grow in proportion to |y log x| once that exceeds {limit:g}."
