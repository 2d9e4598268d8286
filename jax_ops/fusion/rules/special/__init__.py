"""The rules of JAX's special functions."""

from jax_ops.fusion.rules.special import bessel, incomplete, zeta  # noqa: F401
