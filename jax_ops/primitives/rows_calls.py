"""What the call of a row function is made of. The numbers are those of core/row_function.h."""

import enum
from dataclasses import dataclass

from jax_ops.core.layout import Shape
from jax_ops.primitives.reduce import Axes

REDUCTIONS = ("logsumexp", "var", "std", "vector_norm")
FUNCTIONS = ("softmax", "log_softmax", "standardize", *REDUCTIONS)

# The totals of a pass are this many uint32.
TOTAL_WORDS = 16


class Mode(enum.IntEnum):
    VALUE, TANGENT, COTANGENT = range(3)


class Role(enum.IntEnum):
    INPUT = 0
    MASK = 1
    DIRECTION = 2  # The tangent or the cotangent.
    CONSTANT = 3  # `epsilon` or `ddof`, for each row.
    TOTALS = 4  # Those of earlier passes, from every piece of the row.


@dataclass(frozen=True)
class RowCall:
    """A row function, or one of its derivatives."""

    function: str
    mode: Mode

    @property
    def writes_elements(self) -> bool:
        """Whether its result has a number for each element, rather than one for each row."""
        return self.function not in REDUCTIONS or self.mode is Mode.COTANGENT

    def has_elements(self, role: Role) -> bool:
        """Likewise for an operand."""
        if role is Role.DIRECTION:
            is_transposed_map = self.mode is Mode.COTANGENT and self.function not in REDUCTIONS
            return self.mode is Mode.TANGENT or is_transposed_map
        return role in (Role.INPUT, Role.MASK)

    @property
    def passes(self) -> int:
        return 3 if self.has_elements(Role.DIRECTION) else 2


def per_row(shape: Shape, axes: Axes, count: int = 1) -> Shape:
    """The shape of an array with this many numbers for each row, along the first reduced axis."""
    return tuple(
        n if axis not in axes else count if axis == axes[0] else 1 for axis, n in enumerate(shape)
    )
