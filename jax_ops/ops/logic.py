"""Logic on truth values and on bits."""

from jax_ops.core import promotion
from jax_ops.ops.define import Family

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "invert",
    "left_shift",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "right_shift",
]

_logical = Family("logic", promote=promotion.boolean)

logical_and = _logical.binary(
    "logical_and", "Whether both x and y are nonzero.", kernel="bitwise_and"
)
logical_or = _logical.binary("logical_or", "Whether x or y is nonzero.", kernel="bitwise_or")
logical_xor = _logical.binary(
    "logical_xor", "Whether just one of x and y is nonzero.", kernel="bitwise_xor"
)
logical_not = _logical.unary("logical_not", "Whether x is zero.", kernel="bitwise_not")

_bitwise = Family("logic", promote=promotion.common)

bitwise_and = _bitwise.binary("bitwise_and", "x & y.")
bitwise_or = _bitwise.binary("bitwise_or", "x | y.")
bitwise_xor = _bitwise.binary("bitwise_xor", "x ^ y.")
bitwise_not = invert = bitwise_invert = _bitwise.unary("bitwise_not", "~x.")

_shift = Family("logic", promote=promotion.numeric, typical=[(-100, 100), (0, 7)])

left_shift = bitwise_left_shift = _shift.binary(
    "left_shift", "x << y. A negative count, or one of the width or more, gives 0."
)
right_shift = bitwise_right_shift = _shift.binary(
    "right_shift", "x >> y. A negative count, or one of the width or more, gives 0 or -1."
)
