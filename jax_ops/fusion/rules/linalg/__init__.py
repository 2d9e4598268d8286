"""Rules for linear algebra. docs/linear-algebra.md states each order, and those are frozen."""

from jax_ops.fusion.rules.linalg import (  # noqa: F401 - importing a module states its rules
    cholesky,
    condensing,
    lu,
    qr,
    solves,
    spectra,
)
