"""The rule of a primitive that has no other, such as another library's.

Many are only markers for `vmap` or `grad`, or calls with rules of their own. Their `impl`, which
runs them eagerly, then consists of other primitives, and says what they mean.
"""

from typing import Any

from jax.extend.core import JaxprEqn

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import Rule


def traced_impl(eqn: JaxprEqn) -> Any:
    """A closed jaxpr, or None."""
    avals, results = jaxprs.types(eqn.invars), jaxprs.types(eqn.outvars)
    try:
        closed = jaxprs.trace_in_context(
            eqn, lambda *xs: eqn.primitive.impl(*xs, **eqn.params), avals
        )
    except Exception:  # It may need concrete values, and say so in any way, or not exist.
        return None
    if jaxprs.any_equation(
        closed, lambda inner: inner.primitive is eqn.primitive and _is_like(inner, eqn)
    ):
        return None  # It has XLA compile the primitive itself.
    return closed if list(map(_plain, closed.out_avals)) == list(map(_plain, results)) else None


def _is_like(inner: JaxprEqn, outer: JaxprEqn) -> bool:
    """A primitive that calls a function may meet another use of itself there, which is no loop."""
    return inner.params.keys() == outer.params.keys() and all(
        inner.params[name] is value or inner.params[name] == value
        for name, value in outer.params.items()
    )


def _plain(aval: Any) -> tuple[Any, Any]:
    return getattr(aval, "shape", None), getattr(aval, "dtype", None)


FOREIGN = Rule(
    parameters=frozenset(),
    inline=lambda eqn, strict: traced_impl(eqn) if strict and jaxprs.has_floats(eqn) else None,
    merges=False,
    lacking="we do not know it, and its `impl` does not trace to primitives that we do",
)
