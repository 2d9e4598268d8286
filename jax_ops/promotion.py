"""The dtype that an op computes in, by `jax.numpy`'s rules.

A rule takes the operands and gives that dtype, and whether it is weak.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from jax_ops import dtypes
from jax_ops.dtypes import DType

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
