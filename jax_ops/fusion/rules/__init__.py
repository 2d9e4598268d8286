"""One rule for each of JAX's primitives: all that `fuse` knows about it."""

import functools

import jax
from jax import custom_derivatives, lax
from jax.extend.core import JaxprEqn, Primitive, primitives
from jax.interpreters import ad, batching
from jax.interpreters import partial_eval as pe

from jax_ops.fusion.rules import (  # noqa: F401 - importing a module states its rules
    calls,
    collectives,
    comparisons,
    convolution,
    distributions,
    elementwise,
    fourier,
    lacking,
    linalg,
    movement,
    ordering,
    products,
    ragged,
    random,
    rearrangements,
    reductions,
    scatters,
    special,
    windows,
)
from jax_ops.fusion.rules.foreign import FOREIGN
from jax_ops.fusion.rules.rule import OWN_RULES, RULES_BY_NAME, Rule, never

# Found now, since a first use under `jax.ensure_compile_time_eval` would leave no equation.
_EMPTY = jax.make_jaxpr(lambda: lax.empty((), bool))().eqns[0].primitive


def rule_of(eqn: JaxprEqn) -> Rule:
    rule = rules_by_primitive().get(eqn.primitive)
    if rule is None:
        return FOREIGN
    if eqn.params.keys() <= rule.parameters:
        return rule
    strange = ", ".join(sorted(eqn.params.keys() - rule.parameters))
    reason = f"we do not understand its parameter {strange}"
    return Rule(parameters=frozenset(), merges=False, is_exact=never, lacking=reason)


def exported_primitives() -> list[Primitive]:
    modules = (primitives, lax, lax.linalg, custom_derivatives)
    members = (member for module in modules for member in vars(module).values())
    return list(dict.fromkeys(member for member in members if isinstance(member, Primitive)))


@functools.cache
def rules_by_primitive() -> dict[Primitive, Rule]:
    """Any library may name a primitive `copy`, so a name alone selects no rule.

    JAX does not export all of its primitives. It does enter them in its tables of transformations
    as it is imported, which is before another library can. `empty` is in none of those.
    """
    tables = (batching.fancy_primitive_batchers, ad.primitive_jvps, pe.dce_rules)
    by_name: dict[str, Primitive] = {}
    for primitive in (*exported_primitives(), _EMPTY, *(p for table in tables for p in table)):
        by_name.setdefault(primitive.name, primitive)
    return OWN_RULES | {
        by_name[name]: RULES_BY_NAME[name] for name in RULES_BY_NAME.keys() & by_name
    }
