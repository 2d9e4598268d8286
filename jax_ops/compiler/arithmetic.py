"""The ops that compiled code does itself, with the bits of their kernels in xla_ffi/math.

They are those of a few instructions. Compiled code calls the engine's kernel for any other.
A narrow float is held as an integer, and a bool as one bit.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jax_ops.compiler.assembly import Function, Register, integer
from jax_ops.core import dtypes
from jax_ops.core.dtypes import BOOL, FLOAT32, FLOAT64, DType

BFLOAT16 = np.dtype(jnp.bfloat16)
WIDE_FLOATS = (FLOAT32, FLOAT64)

# Takes the function, the dtype of the last operand, and the operands.
Op = Callable[..., Register]

_FOR_FLOATS: dict[str, Op] = {}
_FOR_INTEGERS: dict[str, Op] = {}  # And for bools.

_COSTS = {"copy": 0, "bitcast": 0, "divide": 8, "reciprocal": 8, "sqrt": 12, "quotient": 24}
_COSTS |= {"rest": 24, "maximum": 3, "minimum": 3, "threefry_first": 72, "threefry_second": 72}


@functools.cache
def element_of(dtype: DType) -> str:
    if dtype in WIDE_FLOATS:
        return "float" if dtype == FLOAT32 else "double"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def literal(number: Any, dtype: DType) -> Register:
    element = element_of(dtype)
    bits = int(np.asarray(number, dtype).view(f"uint{8 * dtype.itemsize}"))
    if dtype in WIDE_FLOATS:  # By its bits, which keeps even a signalling NaN.
        return Register(f"bitcast (i{8 * dtype.itemsize} {bits} to {element})", element)
    return integer(bits, element)


def cost_of(op: str) -> int:
    """In instructions as fast as an addition."""
    return _COSTS.get(op, 1)


def has(op: str, dtype: DType) -> bool:
    if op == "where":
        return True
    if dtype in WIDE_FLOATS:
        return op in _FOR_FLOATS
    return dtype not in dtypes.INEXACT and op in _FOR_INTEGERS


def has_cast(source: DType, target: DType) -> bool:
    if target in dtypes.NARROW:
        return (source, target) == (FLOAT32, BFLOAT16)
    return source == BFLOAT16 or source not in dtypes.NARROW


def compute(
    f: Function, op: str, dtype: DType, operands: Sequence[Register], result: DType | None = None
) -> Register:
    """`dtype` is that of the last operand. Only a cast needs that of the result."""
    if op == "copy":
        return operands[0]
    if op == "where":
        return f.select(*operands)
    if op in ("cast", "bitcast"):
        assert result is not None
        if op == "bitcast":
            return f.convert("bitcast", operands[0], element_of(result))
        return cast(f, operands[0], dtype, result)
    return (_FOR_FLOATS if dtype in WIDE_FLOATS else _FOR_INTEGERS)[op](f, dtype, *operands)


def bits_of(f: Function, x: Register) -> Register:
    return f.convert("bitcast", x, f"i{x.bits}")


def _number(x: Register, number: int) -> Register:
    return integer(number % (1 << x.bits), x.element)


# Casts.


def cast(f: Function, x: Register, source: DType, target: DType) -> Register:
    element = element_of(target)
    if source == target:
        return x
    if source == BFLOAT16:
        shifted = f.binary("shl", f.convert("zext", x, "i32"), integer(16, "i32"))
        return cast(f, f.convert("bitcast", shifted, "float"), FLOAT32, target)
    if target == BFLOAT16:
        return _to_bfloat16(f, x)
    if target == BOOL:
        return compute(f, "not_equal", source, [x, literal(0, source)])
    if source in WIDE_FLOATS:
        if target in WIDE_FLOATS:
            return f.convert("fpext" if target == FLOAT64 else "fptrunc", x, element)
        return _saturate(f, x, source, target)
    is_signed = source in dtypes.SIGNED
    if target in WIDE_FLOATS:
        return f.convert("sitofp" if is_signed else "uitofp", x, element)
    if 8 * target.itemsize < x.bits:
        return f.convert("trunc", x, element)
    return f.convert("sext" if is_signed else "zext", x, element)


def _to_bfloat16(f: Function, x: Register) -> Register:
    """To nearest, with ties to even. Adding to a NaN might carry into its sign."""
    bits = bits_of(f, x)
    upper = f.binary("lshr", bits, _number(bits, 16))
    half = f.binary("add", f.binary("and", upper, _number(bits, 1)), _number(bits, 0x7FFF))
    rounded = f.binary("lshr", f.binary("add", bits, half), _number(bits, 16))
    quiet = f.binary("or", upper, _number(bits, 0x40))
    return f.convert("trunc", f.select(f.binary("fcmp uno", x, x), quiet, rounded), "i16")


def _saturate(f: Function, x: Register, source: DType, target: DType) -> Register:
    """Truncates and saturates, and takes NaN to 0."""
    info = np.iinfo(target)
    least, limit = literal(float(info.min), source), literal(float(info.max + 1), source)
    raised = f.select(f.binary("fcmp olt", x, least), least, x)
    in_range = f.select(f.binary("fcmp olt", x, limit), raised, literal(0, source))
    whole = f.convert("fptosi" if info.min else "fptoui", in_range, element_of(target))
    return f.select(f.binary("fcmp oge", x, limit), literal(info.max, target), whole)


# Ops of one instruction.


def _instruction(text: str) -> Op:
    return lambda f, dtype, x, y: f.binary(text, x, y)


def _intrinsic(name: str, flag: str = "") -> Op:
    return lambda f, dtype, *operands: f.intrinsic(name, *operands, flag=flag)


def _by_sign(signed: Op, unsigned: Op) -> Op:
    return lambda f, dtype, *xs: (signed if dtype in dtypes.SIGNED else unsigned)(f, dtype, *xs)


def _unchanged(f: Function, dtype: DType, x: Register) -> Register:
    return x


for _name, _text in {"add": "add", "subtract": "sub", "multiply": "mul"}.items():
    _FOR_FLOATS[_name], _FOR_INTEGERS[_name] = _instruction(f"f{_text}"), _instruction(_text)

_ORDERS = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
for _name, _text in _ORDERS.items():
    _FOR_FLOATS[_name] = _instruction(f"fcmp o{_text}")
    _FOR_INTEGERS[_name] = _by_sign(_instruction(f"icmp s{_text}"), _instruction(f"icmp u{_text}"))

for _name in ("floor", "ceil", "trunc"):
    _FOR_FLOATS[_name], _FOR_INTEGERS[_name] = _intrinsic(_name), _unchanged

PREDICATES = {*_ORDERS, "equal", "not_equal", "isnan", "isinf", "isfinite", "signbit"}


# Floats.


def _minimum(f: Function, dtype: DType, x: Register, y: Register) -> Register:
    """The two orders differ only on NaN and on zeros of opposite sign, which their bits settle."""
    one, other = (f.select(f.binary("fcmp olt", a, b), a, b) for a, b in ((x, y), (y, x)))
    return f.convert("bitcast", f.binary("or", bits_of(f, one), bits_of(f, other)), x.element)


def _maximum(f: Function, dtype: DType, x: Register, y: Register) -> Register:
    return f.negate(_minimum(f, dtype, f.negate(x), f.negate(y)))


def _sign(f: Function, dtype: DType, x: Register) -> Register:
    zero = literal(0, dtype)
    rest = f.select(f.binary("fcmp ogt", x, zero), literal(1, dtype), f.binary("fadd", x, zero))
    return f.select(f.binary("fcmp olt", x, zero), literal(-1, dtype), rest)


def _size_is(comparison: str) -> Op:
    return lambda f, dtype, x: f.binary(comparison, f.intrinsic("fabs", x), literal(np.inf, dtype))


_FOR_FLOATS |= {
    "abs": _intrinsic("fabs"),
    "copysign": _intrinsic("copysign"),
    "divide": _instruction("fdiv"),
    "equal": _instruction("fcmp oeq"),
    "fma": _intrinsic("fma"),
    "isfinite": _size_is("fcmp olt"),
    "isinf": _size_is("fcmp oeq"),
    "isnan": lambda f, dtype, x: f.binary("fcmp uno", x, x),
    "maximum": _maximum,
    "minimum": _minimum,
    "negative": lambda f, dtype, x: f.negate(x),
    "not_equal": _instruction("fcmp une"),
    "reciprocal": lambda f, dtype, x: f.binary("fdiv", literal(1, dtype), x),
    "rint": _intrinsic("rint"),
    "sign": _sign,
    "signbit": lambda f, dtype, x: f.binary("icmp slt", bits_of(f, x), integer(0, f"i{x.bits}")),
    "sqrt": _intrinsic("sqrt"),
}


# Integers. Those that have no kernel are XLA's.


def _shift_out(instruction: str) -> Op:
    """A count of the width or more, or a negative one, shifts every bit out."""

    def shift(f: Function, dtype: DType, x: Register, count: Register) -> Register:
        is_within = f.binary("icmp ult", count, _number(x, x.bits))
        if instruction == "ashr":
            return f.binary("ashr", x, f.select(is_within, count, _number(x, x.bits - 1)))
        return f.select(is_within, f.binary(instruction, x, count), _number(x, 0))

    return shift


def _division(instruction: str) -> Op:
    """x / 0 is all ones and x % 0 is x. The least integer over -1 is itself, with nothing left."""

    def divide(f: Function, dtype: DType, x: Register, y: Register) -> Register:
        traps = is_by_zero = f.binary("icmp eq", y, _number(y, 0))
        if dtype in dtypes.SIGNED:
            is_least = f.binary("icmp eq", x, literal(np.iinfo(dtype).min, dtype))
            overflows = f.binary("and", is_least, f.binary("icmp eq", y, _number(y, -1)))
            traps = f.binary("or", is_by_zero, overflows)
        text = ("s" if dtype in dtypes.SIGNED else "u") + instruction
        found = f.binary(text, x, f.select(traps, _number(y, 1), y))
        return f.select(is_by_zero, _number(x, -1) if instruction == "div" else x, found)

    return divide


def _integer_sign(f: Function, dtype: DType, x: Register) -> Register:
    at_most_one = _FOR_INTEGERS["minimum"](f, dtype, x, _number(x, 1))
    if dtype not in dtypes.SIGNED:
        return at_most_one
    return f.intrinsic("smax", at_most_one, _number(x, -1))


_THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_THREEFRY_PARITY = 0x1BD11BDA


def _threefry(word: int) -> Op:
    """Threefry-2x32 with 20 rounds (Salmon and others, 2011). Its words share their work."""

    def mix(f: Function, dtype: DType, *operands: Register) -> Register:
        key0, key1, x, y = operands
        parity = f.binary("xor", f.binary("xor", key0, key1), _number(key0, _THREEFRY_PARITY))
        keys = [key0, key1, parity]
        x, y = f.binary("add", x, key0), f.binary("add", y, key1)
        for group in range(1, 6):
            for rotation in _THREEFRY_ROTATIONS[(group - 1) % 2]:
                x = f.binary("add", x, y)
                y = f.binary("xor", f.intrinsic("fshl", y, y, _number(y, rotation)), x)
            x = f.binary("add", x, keys[group % 3])
            y = f.binary("add", y, f.binary("add", keys[(group + 1) % 3], _number(y, group)))
        return (x, y)[word]

    return mix


_FOR_INTEGERS |= {
    "abs": _by_sign(_intrinsic("abs", flag="false"), _unchanged),
    "bitwise_and": _instruction("and"),
    "bitwise_not": lambda f, dtype, x: f.binary("xor", x, _number(x, -1)),
    "bitwise_or": _instruction("or"),
    "bitwise_xor": _instruction("xor"),
    "clz": _intrinsic("ctlz", flag="false"),
    "equal": _instruction("icmp eq"),
    "left_shift": _shift_out("shl"),
    "maximum": _by_sign(_intrinsic("smax"), _intrinsic("umax")),
    "minimum": _by_sign(_intrinsic("smin"), _intrinsic("umin")),
    "negative": lambda f, dtype, x: f.binary("sub", _number(x, 0), x),
    "not_equal": _instruction("icmp ne"),
    "population_count": _intrinsic("ctpop"),
    "quotient": _division("div"),
    "rest": _division("rem"),
    "right_shift": _by_sign(_shift_out("ashr"), _shift_out("lshr")),
    "shift_right_arithmetic": _shift_out("ashr"),
    "shift_right_logical": _shift_out("lshr"),
    "sign": _integer_sign,
    "threefry_first": _threefry(0),
    "threefry_second": _threefry(1),
}


# Both.


def _clip(f: Function, dtype: DType, x: Register, low: Register, high: Register) -> Register:
    return compute(f, "minimum", dtype, [compute(f, "maximum", dtype, [x, low]), high])


def _relu(f: Function, dtype: DType, x: Register) -> Register:
    zero = literal(0, dtype)
    return f.select(compute(f, "less_equal", dtype, [x, zero]), zero, x)


for _table in (_FOR_FLOATS, _FOR_INTEGERS):
    _table["clip"], _table["relu"] = _clip, _relu
    _table["square"] = lambda f, dtype, x: compute(f, "multiply", dtype, [x, x])
