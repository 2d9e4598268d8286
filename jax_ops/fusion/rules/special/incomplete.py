"""JAX's incomplete gamma and beta functions."""

from jax_ops.fusion.rules.rule import rule

rule(
    "igamma igammac igamma_grad_a regularized_incomplete_beta",
    lacking="we have no kernel for this function",
)
