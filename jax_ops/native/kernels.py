"""The native library's kernels, and the dtypes that each computes in."""

from collections.abc import Mapping
from dataclasses import dataclass

from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

# An op without a kernel for one of these dtypes runs in the wider one, and is rounded back.
WIDER = {dtypes.BOOL: dtypes.UINT8} | dict.fromkeys(dtypes.NARROW, dtypes.FLOAT32)

# What stands in for a kernel when its float32 result is to be narrowed, and must not round twice.
FOR_NARROW = {name: f"{name}_for_narrow" for name in ("atan2", "hypot", "pow")}


@dataclass(frozen=True)
class Kernel:
    code: int
    arity: int
    takes_condition: bool
    results: Mapping[DType, DType]

    def operand_dtypes(self, dtype: DType) -> list[DType]:
        first = dtypes.BOOL if self.takes_condition else dtype
        return [first] + [dtype] * (self.arity - 1)

    def working_dtype(self, dtype: DType) -> DType | None:
        """What the kernel runs in to compute in `dtype`; None if it cannot."""
        working = dtype if dtype in self.results else WIDER.get(dtype, dtype)
        return working if working in self.results else None

    def result_dtype(self, dtype: DType) -> DType:
        working = dtype if dtype in self.results else WIDER[dtype]
        result = self.results[working]
        return dtype if result == working else result


_BY_NAME = {dtype.name: dtype for dtype in dtypes.ALL}

KERNELS = {
    name: Kernel(code, arity, selects, {_BY_NAME[a]: _BY_NAME[b] for a, b in results.items()})
    for name, (code, arity, selects, results) in _native.catalog().items()
}
