"""Runs whole JAX functions on our kernels: jaxpr, graph, regions, programs."""

from jax_ops.fusion.explanation import Explanation, explain
from jax_ops.fusion.function import fuse
from jax_ops.fusion.interception import fusing

__all__ = ["Explanation", "explain", "fuse", "fusing"]
