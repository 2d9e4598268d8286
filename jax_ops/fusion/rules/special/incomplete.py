"""JAX's incomplete gamma and beta functions."""

import math

from jax import Array

from jax_ops.core.registry import call
from jax_ops.fusion.rules.comparisons import flushed
from jax_ops.fusion.rules.rule import Function, rule
from jax_ops.ops.arithmetic import absolute, maximum
from jax_ops.ops.incomplete import betainc, gammainc, gammaincc
from jax_ops.ops.logic import logical_and, logical_or
from jax_ops.ops.predicates import equal, greater, isinf, less, where


def _igamma(a: Array, x: Array) -> Array:
    """JAX's series divides by a, and gives NaN where our op gives the limit."""
    return where(logical_and(equal(a, 0), less(x, 1)), math.nan, gammainc(a, x))


def _igamma_grad_a(a: Array, x: Array) -> Array:
    """Likewise JAX has no value for a = 0, or for an infinite operand unless x = 0.

    There it gives +0.
    """
    is_infinite = logical_and(isinf(maximum(a, x)), greater(x, 0))
    slope = call("gammainc_derivative_x", a, x)
    unsigned = where(equal(x, 0), absolute(slope), slope)
    return where(logical_or(equal(a, 0), is_infinite), math.nan, unsigned)


def _state(name: str, function: Function) -> None:
    """Each domain ends at zero, so the default mode flushes subnormals: see comparisons.py."""
    rule(
        name,
        formula=lambda *operands: function(*operands),
        fast_formula=lambda *operands: function(*map(flushed, operands)),
    )


_state("igamma", _igamma)
_state("igammac", gammaincc)
_state("igamma_grad_a", _igamma_grad_a)
_state("regularized_incomplete_beta", betainc)
