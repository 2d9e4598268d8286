"""The record of an elementwise op, from which its primitive and derivatives are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
from jax import Array

from jax_ops.core import counts, exponents, promotion
from jax_ops.core.dtypes import DType
from jax_ops.core.registry import RECORDS, Op
from jax_ops.native.kernels import KERNELS

# Takes a tangent, the op's result and its operands. Gives the tangent times a partial derivative,
# and is linear in the tangent.
Partial = Callable[..., Array]


@dataclass(frozen=True)
class NoDerivative:
    """Stands for a partial derivative that we lack, so that asking for it is an error."""

    op: str
    operand: str

    def __call__(self, *_: Any) -> NoReturn:
        raise NotImplementedError(
            f"jax_ops.{self.op}: it has no derivative in {self.operand}; "
            "hold that fixed, with jax.lax.stop_gradient if need be"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ElementwiseOp(Op):
    kernel: str | None  # None for `astype`, which is promotion alone.
    promote: promotion.Rule
    partials: Sequence[Partial | None]  # For each operand; None, or none at all, means zero.
    linear: Sequence[int]  # The operands that it can be transposed in.
    additive: bool  # Linear in all of those at once, as `add` is and `multiply` is not.
    transposes: Sequence[Partial]  # Where the partials are not their own transposes.
    typical: Sequence[tuple[float, float]]  # Where each operand usually lies.
    whole: Sequence[int] = ()  # The operands that are meant to be whole numbers.

    @property
    def arity(self) -> int:
        return KERNELS[self.kernel].arity if self.kernel else 1

    @property
    def differentiable(self) -> bool:
        return any(self.partials)

    @property
    def fixed(self) -> list[int]:
        """The operands in which it refuses to be differentiated."""
        return [i for i, partial in enumerate(self.partials) if isinstance(partial, NoDerivative)]

    def computes_in(self, dtype: DType) -> bool:
        with jax.enable_x64():
            return self.promote([dtype] * self.arity)[0] == dtype and self.accepts(dtype)

    def accepts(self, dtype: DType) -> bool:
        runs = not self.kernel or KERNELS[self.kernel].working_dtype(dtype) is not None
        return runs and dtype not in self.refuses

    def operand_dtypes(self, dtype: DType) -> list[DType]:
        return KERNELS[self.kernel].operand_dtypes(dtype) if self.kernel else [dtype]

    def promoted_dtypes(self, dtype: DType, operands: Sequence[Any]) -> list[DType]:
        """What these operands are converted to. An integer exponent or count stays as it is."""
        wanted = self.operand_dtypes(dtype)
        if exponents.stays_integer(self.kernel, dtype, operands[-1].dtype):
            wanted[-1] = operands[-1].dtype
        for position in counts.too_long(self.kernel, dtype, [x.dtype for x in operands]):
            wanted[position] = operands[position].dtype
        return wanted

    def result_dtype(self, dtype: DType) -> DType:
        return KERNELS[self.kernel].result_dtype(dtype) if self.kernel else dtype


def elementwise_op(name: str) -> ElementwiseOp:
    op = RECORDS[name]
    assert isinstance(op, ElementwiseOp)
    return op


def kernel_of(function: Any) -> str:
    """The kernel behind the public function of an elementwise op."""
    kernel = elementwise_op(function.__name__).kernel
    assert kernel is not None
    return kernel
