"""One record for each op. It yields the primitive, and drives the tests, benchmark and docs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from jax_ops.core import dtypes, exponents, promotion
from jax_ops.core.dtypes import DType
from jax_ops.native.kernels import KERNELS

# (tangent, result, *operands) -> the tangent times a partial derivative. Linear in the tangent.
Partial = Callable[..., Array]


@dataclass(frozen=True)
class Bound:
    """The largest error, in ULP of the exact value; 0.5 is correctly rounded."""

    narrow: float  # In float32 and the shorter floats.
    float64: float
    absolute_below: float = 0.0  # Smaller results are measured in ULP of max(|exact|, 1).
    complex_in_norm: bool = False  # Rather than in each part.
    # Where |y log x| exceeds this, the bound of a complex x^y grows in proportion to it.
    complex_exponent_limit: float | None = None


EXACT = Bound(0.5, 0.5)
UNARY = Bound(0.5, 1.0)
COMPOSITE = Bound(0.5, 2.0)
BINARY = Bound(0.501, 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Op:
    name: str
    family: str
    function: Callable[..., Array]
    reference: Callable[..., Array]
    kernel: str | None  # None for `astype`, which is promotion alone.
    promote: promotion.Rule
    refuses: Sequence[DType]  # What `jax.numpy` refuses, though the kernel would serve.
    partials: Sequence[Partial | None]  # For each operand; None, or none at all, means zero.
    linear: Sequence[int]  # The operands that it can be transposed in.
    additive: bool  # Linear in all of those at once, as `add` is and `multiply` is not.
    transposes: Sequence[Partial]  # Where the partials are not their own transposes.
    bound: Bound | None  # None if nothing is rounded.
    typical: Sequence[tuple[float, float]]  # Where each operand usually lies.

    def __repr__(self) -> str:
        return self.name

    @property
    def arity(self) -> int:
        return KERNELS[self.kernel].arity if self.kernel else 1

    @property
    def differentiable(self) -> bool:
        return any(self.partials)

    @property
    def dtypes(self) -> tuple[DType, ...]:
        """Those that it computes in: it neither refuses them nor promotes them to another."""
        with jax.enable_x64():
            return tuple(
                dtype
                for dtype in dtypes.ALL
                if self.promote([dtype] * self.arity)[0] == dtype and self.accepts(dtype)
            )

    def accepts(self, dtype: DType) -> bool:
        runs = not self.kernel or KERNELS[self.kernel].working_dtype(dtype) is not None
        return runs and dtype not in self.refuses

    def operand_dtypes(self, dtype: DType) -> list[DType]:
        return KERNELS[self.kernel].operand_dtypes(dtype) if self.kernel else [dtype]

    def promoted_dtypes(self, dtype: DType, operands: Sequence[Any]) -> list[DType]:
        """What these operands are converted to. An integer exponent stays as it is."""
        wanted = self.operand_dtypes(dtype)
        if exponents.stays_integer(self.kernel, dtype, operands[-1].dtype):
            wanted[-1] = operands[-1].dtype
        return wanted

    def result_dtype(self, dtype: DType) -> DType:
        return KERNELS[self.kernel].result_dtype(dtype) if self.kernel else dtype


# Every op by name, with the derivative kernels that users do not call.
RECORDS: dict[str, Op] = {}

# The ops that are not elementwise, which have no record.
FUNCTIONS: dict[str, Callable[..., Array]] = {}


def call(name: str, *operands: Any, **options: Any) -> Array:
    """Calls an op by name, for rules that are written before the ops that they use."""
    return (FUNCTIONS.get(name) or RECORDS[name].function)(*operands, **options)
