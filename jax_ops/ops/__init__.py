"""The records of the ops, by family. Each module's `__all__` is its part of the public API."""

from jax_ops.core.registry import RECORDS
from jax_ops.ops import (  # noqa: F401 - importing a family records its ops
    activations,
    arithmetic,
    casts,
    complex,
    exponential,
    hyperbolic,
    logic,
    power,
    predicates,
    special,
    trigonometric,
    views,
)
from jax_ops.ops.define import DERIVATIVES, VIEWS

OPS = {name: op for name, op in RECORDS.items() if op.family not in (DERIVATIVES, VIEWS)}
