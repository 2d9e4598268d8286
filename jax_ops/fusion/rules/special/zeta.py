"""JAX's `polygamma` and `zeta`.

At a pole XLA often gives NaN where our ops give a limit, so the rules put XLA's values there. Where
its versions differ, they follow the newer, which gives 0 at infinity and -inf for order 0 at 0.
"""

import math

from jax import Array

from jax_ops.fusion.rules.rule import rule
from jax_ops.ops.arithmetic import floor, fmod, minimum
from jax_ops.ops.logic import logical_and
from jax_ops.ops.predicates import equal, where
from jax_ops.ops.zeta import polygamma, zeta


def _is_pole(q: Array) -> Array:
    """Whether q is zero, a negative integer or -inf."""
    return equal(q, minimum(floor(q), 0))


def _polygamma(n: Array, x: Array) -> Array:
    value = where(_is_pole(x), where(equal(fmod(n, 2), 1), math.inf, math.nan), polygamma(n, x))
    return where(logical_and(equal(n, 0), equal(x, 0)), -math.inf, value)


def _zeta(x: Array, q: Array) -> Array:
    value = where(equal(x, math.inf), math.nan, zeta(x, q))
    value = where(_is_pole(q), where(equal(fmod(x, 2), 0), math.inf, math.nan), value)
    return where(equal(x, 1), math.inf, value)


rule("polygamma", formula=_polygamma, fast_formula=_polygamma)
rule("zeta", formula=_zeta, fast_formula=_zeta)
