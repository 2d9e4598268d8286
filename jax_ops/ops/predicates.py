"""Comparisons, classification and selection."""

from __future__ import annotations  # So that help() shows the names of aliases.

from jax import Array

from jax_ops.core import promotion
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.define import Family, Ternary, documented_as

__all__ = [
    "equal",
    "greater",
    "greater_equal",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "not_equal",
    "signbit",
    "where",
]

_family = Family("predicates", promote=promotion.common)

equal = _family.binary("equal", "x == y. Subnormals are not equal to zero.")
not_equal = _family.binary("not_equal", "x != y; true if either is NaN.")
less = _family.binary("less", "x < y.")
less_equal = _family.binary("less_equal", "x <= y.")
greater = _family.binary("greater", "x > y.")
greater_equal = _family.binary("greater_equal", "x >= y.")

isnan = _family.unary("isnan", "Whether x, or either part of it, is NaN.")
isinf = _family.unary("isinf", "Whether x, or either part of it, is infinite.")
isfinite = _family.unary("isfinite", "Whether x is neither infinite nor NaN.")
signbit = _family.unary("signbit", "Whether the sign bit of x is set, as it is in -0.0.")

_where: Ternary = _family.ternary(
    "where",
    "x where the condition holds, and y elsewhere.",
    promote=promotion.branches,
    partials=[
        None,
        lambda t, result, condition, x, y: _where(condition, t, 0),
        lambda t, result, condition, x, y: _where(condition, 0, t),
    ],
    linear=[1, 2],
    additive=True,
)


@documented_as("where")
def where(
    condition: ArrayOrView, x: ArrayOrView, y: ArrayOrView, *, inplace: int | None = None
) -> Array:
    """x where the condition is true or nonzero, and y elsewhere.

    Args:
      condition: an array, a scalar or a `View`, of any dtype.
      x, y: arrays, scalars or `View`s. They promote to one dtype, and broadcast with the condition.
      inplace: the position of an operand whose buffer the result may reuse.
    """
    return _where(condition, x, y, inplace=inplace)
