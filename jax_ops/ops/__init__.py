"""The records of the ops, by family. Each module's `__all__` is its part of the public API."""

from jax_ops.core.registry import RECORDS
from jax_ops.ops import (  # noqa: F401 - importing a family records its ops
    activations,
    arithmetic,
    bessel,
    bessel_orders,
    casts,
    complex,
    counts,
    exponential,
    hyperbolic,
    incomplete,
    logic,
    normal,
    power,
    predicates,
    products,
    reductions,
    rows,
    special,
    trigonometric,
    views,
    zeta,
)
from jax_ops.ops.define import DERIVATIVES, VIEWS
from jax_ops.primitives.record import ElementwiseOp

# The ops that users call, by name; and those of them that are elementwise.
ALL_OPS = {name: op for name, op in RECORDS.items() if op.family not in (DERIVATIVES, VIEWS)}
OPS = {name: op for name, op in ALL_OPS.items() if isinstance(op, ElementwiseOp)}
