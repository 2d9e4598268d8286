"""Exponentials and logarithms."""

from jax_ops.define import Family
from jax_ops.ops.arithmetic import multiply
from jax_ops.record import UNARY

__all__ = ["exp"]

_family = Family("exponential", bound=UNARY)

exp = _family.unary("exp", "e to the power x.", partials=[lambda t, result, x: multiply(t, result)])
