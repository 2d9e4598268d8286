"""JAX's `polygamma` and `zeta`."""

from jax_ops.fusion.rules.rule import rule

rule(
    "polygamma zeta",
    lacking="we have no kernel for this function",
)
