"""What each of JAX's elementwise primitives is, in our ops.

A definition takes `jo`, the operands and the primitive's parameters. With the real `jax_ops` for
`jo`, it gives op by op the bits that strict mode gives.
"""

import math
from collections.abc import Callable
from typing import Any

from jax import lax

from jax_ops import dtypes
from jax_ops.ops import OPS

Definition = Callable[..., Any]

# On integers these differ from our ops at the edges, and XLA's are exact.
INEXACT_ONLY = {"div", "pow", "rem"}


def _op(name: str) -> Definition:
    return lambda jo, *operands, **_: getattr(jo, name)(*operands)


def _multiply(jo: Any, x: Any, y: Any, out_dtype: Any = None) -> Any:
    if out_dtype is not None:
        x, y = jo.astype(x, out_dtype), jo.astype(y, out_dtype)
    return jo.multiply(x, y)


def _integer_pow(jo: Any, x: Any, *, y: int) -> Any:
    """By squaring, from the exponent's highest bit down; then the reciprocal, if it is negative."""
    if y == 0:
        return jo.pow(x, 0)
    power = x
    for bit in f"{abs(y):b}"[1:]:
        power = jo.multiply(power, power)
        if bit == "1":
            power = jo.multiply(power, x)
    return jo.reciprocal(power) if y < 0 else power


def _round(jo: Any, x: Any, *, rounding_method: Any) -> Any:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return jo.rint(x)
    whole = jo.trunc(x)
    away = jo.greater_equal(jo.abs(jo.subtract(x, whole)), 0.5)
    return jo.where(away, jo.add(whole, jo.sign(x)), whole)


def _select(jo: Any, which: Any, *cases: Any) -> Any:
    if which.dtype != dtypes.BOOL or len(cases) != 2:
        raise NotImplementedError
    return jo.where(which, cases[1], cases[0])


# A primitive with an op of its own is named in that op's record.
DEFINITIONS: dict[str, Definition] = {
    **{primitive: _op(op.name) for op in OPS.values() for primitive in op.stands_for},
    "clamp": lambda jo, low, x, high: jo.clip(x, low, high),
    "convert_element_type": lambda jo, x, *, new_dtype, **_: jo.astype(x, new_dtype),
    "integer_pow": _integer_pow,
    "mul": _multiply,
    "one_minus_square": lambda jo, x: jo.multiply(jo.add(1, x), jo.subtract(1, x)),
    "round": _round,
    "select_n": _select,
}


def _half_turns(jo: Any, x: Any, angle: Callable[[Any], Any]) -> Any:
    """(-1)^n sin(pi angle(x - n)), for the nearest integer n."""
    n = jo.rint(x)
    sine = jo.sin(jo.multiply(angle(jo.subtract(x, n)), math.pi))
    return jo.where(jo.equal(jo.fmod(n, 2), 0), sine, jo.negative(sine))


def _sinpi(jo: Any, x: Any) -> Any:
    sine = _half_turns(jo, x, lambda rest: rest)
    return jo.where(jo.equal(sine, 0), jo.multiply(x, 0), sine)


def _cospi(jo: Any, x: Any) -> Any:
    return jo.add(_half_turns(jo, x, lambda rest: jo.subtract(0.5, jo.abs(rest))), 0)


def _exp2m1(jo: Any, x: Any) -> Any:
    near_zero = jo.expm1(jo.multiply(x, math.log(2)))
    return jo.where(jo.less(jo.abs(x), 1), near_zero, jo.subtract(jo.exp2(x), 1))


def _over_pi(name: str) -> Definition:
    return lambda jo, *operands: jo.divide(getattr(jo, name)(*operands), math.pi)


# These round more often than XLA's own may, so the default mode does not use them.
STRICT_DEFINITIONS: dict[str, Definition] = {
    **DEFINITIONS,
    **{f"{name}pi": _over_pi(name) for name in ("acos", "asin", "atan", "atan2")},
    "cospi": _cospi,
    "exp2m1": _exp2m1,
    "log2p1": lambda jo, x: jo.divide(jo.log1p(x), math.log(2)),
    "sinpi": _sinpi,
    "tanpi": lambda jo, x: jo.divide(_sinpi(jo, x), _cospi(jo, x)),
}
