"""Integer counts, which a log-probability never rounds to the dtype of its result.

If that dtype might not hold a count, the kernel runs in float64, and its result is rounded back.
That happens inside the call, so it needs no `jax_enable_x64`.
"""

from collections.abc import Sequence

from jax_ops.core import dtypes, exponents
from jax_ops.core.dtypes import DType

# Each operand of these ops but the last may be a count. The same holds for their derivatives.
OF_COUNTS = ("poisson_logpmf", "binom_logpmf", "nbinom_logpmf")


def too_long(kernel: str | None, dtype: DType, operands: Sequence[DType]) -> list[int]:
    """The positions of the integer counts that `dtype` might round, and that float64 would not."""
    if not kernel or not kernel.startswith(OF_COUNTS) or dtype == dtypes.FLOAT64:
        return []
    return [
        position
        for position, count in enumerate(operands[:-1])
        if count in dtypes.INTEGERS and not exponents.always_fits(count, dtype)
    ]
