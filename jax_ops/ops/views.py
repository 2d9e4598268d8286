"""Making views, and turning them back into arrays."""

from jax_ops import promotion
from jax_ops.define import VIEWS, Family, unchanged
from jax_ops.views import View, as_strided, view

__all__ = ["View", "as_strided", "contiguous", "view"]

contiguous = Family(VIEWS).unary(
    "contiguous",
    "The elements of a view, as an array.",
    kernel=None,
    promote=promotion.common,
    partials=[unchanged],
    linear=[0],
)
