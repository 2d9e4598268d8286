"""Builds the program of an elementwise call, and encodes it for xla_ffi/calls/elementwise.h."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jax_ops import _native
from jax_ops.core import counts, dtypes, exponents
from jax_ops.core.dtypes import DType
from jax_ops.native.kernels import FOR_NARROW, KERNELS

# kMaxInstructions in xla_ffi/calls/program.h, and kMaxArrays in encoded_call.h beside it.
MAX_INSTRUCTIONS = 1024
MAX_ARRAYS = 64


class Instruction(NamedTuple):
    kernel: str
    operands: tuple[int, ...]


class Program:
    """Values are numbered as they are made. An instruction that is there already is not added."""

    def __init__(self, input_dtypes: Sequence[DType] = ()) -> None:
        self.dtypes = list(input_dtypes)
        self.inputs = list(range(len(input_dtypes)))
        self.instructions: dict[Instruction, int] = {}

    def add_input(self, dtype: DType) -> int:
        self.inputs.append(len(self.dtypes))
        self.dtypes.append(dtype)
        return self.inputs[-1]

    def cast(self, value: int, dtype: DType) -> int:
        return value if self.dtypes[value] == dtype else self._emit(f"as_{dtype.name}", [value])

    def convert(self, kernel: str, operands: Sequence[int], dtype: DType) -> list[int]:
        """The operands, cast to what the kernel takes when it computes in `dtype`."""
        wanted = KERNELS[kernel].operand_dtypes(dtype)
        return [self.cast(value, to) for value, to in zip(operands, wanted, strict=True)]

    def apply(self, kernel: str, operands: Sequence[int], dtype: DType) -> int:
        """The kernel's result on operands promoted to `dtype`; it may be left in a wider one.

        An integer exponent of `pow` is not promoted to an inexact `dtype`, which might round it.
        Nor is an integer count.
        """
        if dtype in dtypes.NARROW:
            kernel = FOR_NARROW.get(kernel, kernel)
        working = KERNELS[kernel].working_dtype(dtype)
        assert working is not None
        if exponents.stays_integer(kernel, dtype, self.dtypes[operands[-1]]):
            base, exponent = operands
            return self._whole_power(kernel, self.cast(self.cast(base, dtype), working), exponent)
        if kept := counts.too_long(kernel, dtype, [self.dtypes[x] for x in operands]):
            exact = [x if at in kept else self.cast(x, dtype) for at, x in enumerate(operands)]
            return self.cast(self.apply(kernel, exact, dtypes.FLOAT64), working)
        promoted = self.convert(kernel, operands, dtype)
        return self._emit(kernel, self.convert(kernel, promoted, working))

    def include(self, other: "Program", inputs: Sequence[int], result: int) -> int:
        """Runs another program on these values, and gives what its value `result` becomes here."""
        here = dict(zip(other.inputs, inputs, strict=True))
        for (kernel, operands), value in other.instructions.items():
            here[value] = self._emit(kernel, [here[operand] for operand in operands])
        return here[result]

    def words(
        self,
        outputs: Sequence[int],
        layouts: Sequence[list[int]],
        input_order: Sequence[int] | None = None,
    ) -> list[int]:
        """The call's attribute, after the version. `layouts` has the words of each input's.

        With an `input_order` of [2, 0, 1], the call takes the program's last input first.
        """
        inputs = self.inputs
        if input_order is not None:
            inputs = [inputs[index] for index in input_order]
            layouts = [layouts[index] for index in input_order]
        number = {value: i for i, value in enumerate([*inputs, *self.instructions.values()])}
        words = [len(self.instructions)]
        for kernel, operands in self.instructions:
            words += [KERNELS[kernel].code, *(number[value] for value in operands)]
        words += [number[value] for value in outputs]
        return words + [word for layout in layouts for word in layout]

    def encode(self, outputs: Sequence[int], layouts: Sequence[list[int]]) -> NDArray[np.int64]:
        """The whole attribute."""
        return np.array([_native.ENCODING_VERSION, *self.words(outputs, layouts)], np.int64)

    def _whole_power(self, kernel: str, base: int, exponent: int) -> int:
        dtype, integer = self.dtypes[base], self.dtypes[exponent]
        if exponents.always_fits(integer, dtype):
            return self._emit(kernel, [base, self.cast(exponent, dtype)])
        low = self.cast(exponent, exponents.LOW_DTYPE)
        high = self.apply("subtract", [exponent, low], integer)
        if dtype == np.complex64 and integer.itemsize == 8:
            rounded = self.cast(high, dtypes.FLOAT32)
            rest = self.apply("subtract", [high, rounded], dtypes.FLOAT64)
            high = self.apply("complex", [rounded, rest], dtypes.FLOAT32)
        return self.apply(exponents.IN_PARTS[kernel], [base, high, low], dtype)

    def _emit(self, kernel: str, operands: Sequence[int]) -> int:
        value = self.instructions.setdefault(Instruction(kernel, tuple(operands)), len(self.dtypes))
        if value == len(self.dtypes):
            self.dtypes.append(KERNELS[kernel].results[self.dtypes[operands[-1]]])
        return value
