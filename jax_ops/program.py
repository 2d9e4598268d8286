"""Builds the program of an elementwise call, and encodes it as xla_ffi/core/call.h reads it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jax_ops import _native
from jax_ops.dtypes import DType
from jax_ops.kernels import KERNELS


class Program:
    """Values are numbered: first the inputs, then the result of each instruction."""

    def __init__(self, input_dtypes: Sequence[DType]) -> None:
        self._dtypes = list(input_dtypes)
        self._instructions: list[list[int]] = []

    def cast(self, value: int, dtype: DType) -> int:
        return value if self._dtypes[value] == dtype else self._emit(f"as_{dtype.name}", [value])

    def convert(self, kernel: str, operands: Sequence[int], dtype: DType) -> list[int]:
        """The operands, cast to what the kernel takes when it computes in `dtype`."""
        wanted = KERNELS[kernel].operand_dtypes(dtype)
        return [self.cast(value, to) for value, to in zip(operands, wanted, strict=True)]

    def apply(self, kernel: str, operands: Sequence[int], dtype: DType) -> int:
        """The kernel's result on operands promoted to `dtype`; it may be left in a wider one."""
        working = KERNELS[kernel].working_dtype(dtype)
        assert working is not None
        promoted = self.convert(kernel, operands, dtype)
        return self._emit(kernel, self.convert(kernel, promoted, working))

    def encode(self, outputs: Sequence[int], layouts: Sequence[list[int]]) -> NDArray[np.int64]:
        parts = [[_native.ENCODING_VERSION, len(self._instructions)], *self._instructions]
        return np.array([word for part in (*parts, outputs, *layouts) for word in part], np.int64)

    def _emit(self, name: str, operands: list[int]) -> int:
        kernel = KERNELS[name]
        self._instructions.append([kernel.code, *operands])
        self._dtypes.append(kernel.results[self._dtypes[operands[-1]]])
        return len(self._dtypes) - 1
