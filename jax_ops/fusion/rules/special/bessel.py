"""JAX's Bessel functions."""

from jax_ops.fusion.rules.rule import rule

rule(
    "bessel_i0e bessel_i1e",
    lacking="we have no kernel for this function",
)
