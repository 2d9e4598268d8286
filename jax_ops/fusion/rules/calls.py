"""Rules for the primitives that hold a jaxpr: calls, loops and branches."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import rule


def _body(*names: str) -> Callable[[JaxprEqn, bool], Any]:
    """Inlines the parameter that has one of these names; versions of JAX differ in it."""
    return lambda eqn, strict: next(eqn.params[name] for name in names if name in eqn.params)


# By the time of lowering, the custom rules of these have been used, and they are plain calls.
rule("closed_call eval_jaxpr", "call_jaxpr jaxpr", inline=_body("call_jaxpr", "jaxpr"))
rule(
    "custom_jvp_call",
    "call_jaxpr jvp_jaxpr_fun num_consts symbolic_zeros",
    inline=_body("call_jaxpr"),
)
rule(
    "custom_vjp_call",
    "call_jaxpr fwd_jaxpr_thunk num_consts bwd out_trees symbolic_zeros",
    inline=_body("call_jaxpr"),
)
rule("custom_vmap_call", "call rule in_tree out_tree", inline=_body("call"))
rule("remat_opt", "fwd_jaxpr fun_jaxpr_thunk num_consts num_res", inline=_body("fwd_jaxpr"))


def _jit_body(eqn: JaxprEqn, strict: bool) -> Any:
    """A `jit` that places its operands or results must stay."""
    params = eqn.params
    shardings = (*params["in_shardings"], *params["out_shardings"])
    has_sharding = any(isinstance(sharding, jax.sharding.Sharding) for sharding in shardings)
    has_layout = any((*params["in_layouts"], *params["out_layouts"]))
    return None if has_sharding or has_layout else params["jaxpr"]


rule(
    "jit",
    "jaxpr in_shardings out_shardings in_layouts out_layouts donated_invars ctx_mesh name "
    "keep_unused inline compiler_options_kvs",
    inline=_jit_body,
    bodies=("jaxpr",),
)


def _remat_body(eqn: JaxprEqn, strict: bool) -> Any:
    """Its barrier is what keeps the recomputation from being merged with the first."""
    has_barrier = eqn.params["differentiated"] and eqn.params["prevent_cse"]
    return None if has_barrier else eqn.params["jaxpr"]


rule("remat2", "jaxpr prevent_cse differentiated policy", inline=_remat_body, bodies=("jaxpr",))


def _branch_of_the_cpu(eqn: JaxprEqn, strict: bool) -> Any:
    """In strict mode, `lax.platform_dependent` takes the CPU's branch on every platform."""
    platforms = eqn.params.get("branches_platforms")
    if not strict or platforms is None:
        return None
    # A branch for the platforms `None` is the default, and comes last.
    for branch, names in zip(eqn.params["branches"], platforms, strict=True):
        if names is None or "cpu" in names:
            return jaxprs.with_unused_first_input(branch, eqn.invars[0].aval)
    return None


rule("cond", "branches branches_platforms", inline=_branch_of_the_cpu, bodies=("branches",))
rule("platform_index", "platforms")
rule("scan", "jaxpr length reverse unroll num_consts num_carry ft_in ft_out", bodies=("jaxpr",))
rule(
    "while", "cond_jaxpr cond_nconsts body_jaxpr body_nconsts", bodies=("cond_jaxpr", "body_jaxpr")
)
rule("shard_map", "jaxpr mesh in_specs out_specs check_vma newly_manual_axes", bodies=("jaxpr",))
