"""Modified Bessel functions of any real order, scaled."""

from __future__ import annotations  # So that help() shows the names of aliases.

import dataclasses
import functools

from jax import Array

from jax_ops.core.registry import SPECIAL
from jax_ops.core.views import ArrayOrView
from jax_ops.ops.arithmetic import add
from jax_ops.ops.define import Derivative, Family, applied, derivative, times
from jax_ops.primitives.record import NoDerivative, Partial
from jax_ops.reference import bessel_orders as twins

__all__ = ["ive", "kve"]

_family = Family("bessel", typical=[(0, 30), (0.01, 50)])
_SCOPE = "That holds for orders up to 100 in size."


def _partials(name: str, sign: int) -> list[Partial]:
    """Defines the op's derivatives in x. Formulas for the higher ones would cancel at a large x, so
    they have a kernel, whose third operand says how many times to differentiate."""
    in_order = NoDerivative(name, "the order v")
    higher: Derivative = derivative(
        f"{name}_derivative_of_order",
        in_order,
        lambda v, x, m: higher(v, x, add(m, 1)),
        None,
        twin=functools.partial(twins.derivative_of_order, getattr(twins, name), sign),
    )
    derivative(f"{name}_derivative_y", in_order, lambda v, x: higher(v, x, 2))
    return [in_order, times(f"{name}_derivative_y")]


@_family.op(
    partials=_partials("ive", 1),
    bound=dataclasses.replace(
        SPECIAL,
        scope=f"{_SCOPE} Errors are in ULP of max(|exact|, 1) for a negative order, and for the "
        "derivative beside its zero.",
    ),
)
def ive(v: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """e^-x I_v(x), for the modified Bessel function of the first kind and any real order v.

    It is NaN for x < 0, and 0 at infinity. At x = 0 it is its limit: 1 for v = 0, infinite
    for a negative v that is not whole, and otherwise 0. Differentiating in v raises an error.
    """
    return applied("ive", v, x, inplace=inplace)


@_family.op(partials=_partials("kve", -1), bound=dataclasses.replace(SPECIAL, scope=_SCOPE))
def kve(v: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """e^x K_v(x), for the modified Bessel function of the second kind and any real order v.

    It is NaN for x < 0, +inf at 0, and 0 at infinity. Differentiating in v raises an error.
    """
    return applied("kve", v, x, inplace=inplace)
