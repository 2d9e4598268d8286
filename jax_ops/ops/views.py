"""Making views, and turning them back into arrays."""

from jax_ops.core import promotion
from jax_ops.core.views import View, as_strided, view
from jax_ops.ops.define import VIEWS, Family, unchanged

__all__ = ["View", "as_strided", "contiguous", "view"]

contiguous = Family(VIEWS).unary(
    "contiguous",
    "The elements of the view x, as an array.",
    kernel=None,
    promote=promotion.common,
    partials=[unchanged],
    linear=[0],
)
