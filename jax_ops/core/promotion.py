"""The dtype that an op computes in, by `jax.numpy`'s rules.

A rule takes the operands and gives that dtype, and whether it is weak.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

Promoted = tuple[DType, bool]
Rule = Callable[[Sequence[Any]], Promoted]


def common(operands: Sequence[Any]) -> Promoted:
    return jax.dtypes.result_type(*operands, return_weak_type_flag=True)


def numeric(operands: Sequence[Any]) -> Promoted:
    """Bools become int32."""
    dtype, weak = common(operands)
    return (dtypes.INT32, False) if dtype == dtypes.BOOL else (dtype, weak)


def inexact(operands: Sequence[Any]) -> Promoted:
    """Integers of 64 bits become float64, and the others and bools float32."""
    dtype, weak = common(operands)
    if dtype in dtypes.INEXACT:
        return dtype, weak
    return dtypes.FLOAT64 if dtype.itemsize == 8 else dtypes.FLOAT32, weak


def default_float(operands: Sequence[Any]) -> Promoted:
    """Integers and bools become the default float, whatever their width."""
    dtype, weak = common(operands)
    return (dtype, weak) if dtype in dtypes.INEXACT else (common([0.0])[0], False)


def boolean(operands: Sequence[Any]) -> Promoted:
    common(operands)  # JAX refuses dtypes that do not mix, even here.
    return dtypes.BOOL, False


def beside_zero(rule: Rule) -> Rule:
    """As if the operands first met a Python 0, as they do in some of `jax.nn`."""
    return lambda operands: rule([*operands, 0])


def strong(rule: Rule) -> Rule:
    return lambda operands: (rule(operands)[0], False)


def branches(operands: Sequence[Any]) -> Promoted:
    """The first operand is a condition, and takes no part."""
    return common(operands[1:])


def power(operands: Sequence[Any]) -> Promoted:
    """An inexact base keeps its dtype under any integer exponent."""
    base, _ = common(operands[:1])
    exponent, weak_exponent = common(operands[1:])
    if base in dtypes.INEXACT and exponent in dtypes.INTEGERS and not weak_exponent:
        return base, False
    return numeric(operands)


def product(
    arrays: Sequence[Any], scales: Sequence[Any], preferred: DType | None
) -> tuple[DType, DType, bool]:
    """What a product's operands are promoted to; then its result's dtype, and whether that is weak.

    `arrays` are a, b and any c. Scales that are Python integers leave a product of bools a bool.
    """
    operands = [*arrays, *(x for x in scales if common([x]) != common([0]))]
    if preferred is None:
        dtype, weak = common(operands)
        return dtype, dtype, weak
    given = [common([x])[0] for x in operands]
    kinds = (dtypes.COMPLEX, dtypes.FLOATS, dtypes.ALL)
    highest = next(kind for kind in kinds if given[0] in kind or given[1] in kind)
    width = max(_bit_width(dtype) for dtype in given[:2] if dtype in highest)
    if highest is not dtypes.FLOATS and _bit_width(preferred) < width:
        raise TypeError(
            f"preferred_element_type {preferred} is narrower than a product of {given[0]} and "
            f"{given[1]}"
        )
    inexact = [dtype for dtype in (*given, preferred) if dtype in dtypes.INEXACT]
    if not inexact:
        return preferred, preferred, False
    # A weak operand decides whether the product is complex, but not how wide it is.
    strong = {preferred, *(dtype for dtype, weak in (common([x]) for x in operands) if not weak)}
    is_double = bool(strong & {dtypes.FLOAT64, dtypes.COMPLEX[1]})
    is_complex = any(dtype in dtypes.COMPLEX for dtype in inexact)
    return (dtypes.COMPLEX if is_complex else dtypes.FLOATS[-2:])[is_double], preferred, False


def _bit_width(dtype: DType) -> int:
    """As JAX counts it: of one part, for a complex dtype."""
    return 1 if dtype == dtypes.BOOL else (4 if dtype in dtypes.COMPLEX else 8) * dtype.itemsize
