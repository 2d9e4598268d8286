"""JAX's Bessel functions."""

from jax_ops.fusion.rules.rule import rule
from jax_ops.ops import bessel

rule("bessel_i0e", formula=lambda x: bessel.i0e(x), fast_formula=lambda x: bessel.i0e(x))
rule("bessel_i1e", formula=lambda x: bessel.i1e(x), fast_formula=lambda x: bessel.i1e(x))
