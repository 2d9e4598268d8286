"""Floating-point formats, whose values the checker holds in float64 arrays.

XLA flushes subnormals and ml_dtypes may round twice, so neither is trusted to round: a value is
cast to its dtype only once it is representable there.
"""

import functools
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]


def ignoring_float_errors() -> np.errstate:
    """A context or decorator: overflow and NaN are the checker's subject, not accidents."""
    return np.errstate(all="ignore")


@dataclass(frozen=True)
class Format:
    """A real floating-point dtype."""

    dtype: np.dtype[Any]
    precision: int
    """Significant bits, the implicit one included."""
    min_exponent: int
    """The smallest subnormal is 2 to this power."""
    largest: float
    has_infinity: bool

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def max_exponent(self) -> int:
        """Every finite value is under 2 to this power."""
        return int(np.frexp(self.largest)[1])

    @property
    def smallest(self) -> float:
        return 2.0**self.min_exponent

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (self.min_exponent + self.precision - 1)

    def ulp_exponent(self, values: Floats) -> Integers:
        """The base-2 logarithm of the format's spacing at each value."""
        exponent = np.maximum(np.frexp(values)[1] - self.precision, self.min_exponent)
        return np.where(values == 0, self.min_exponent, exponent)

    def overflowed(self, values: Floats) -> Floats:
        """`values`, with those past the largest replaced by what the format overflows to."""
        overflow = np.copysign(np.inf, values) if self.has_infinity else np.nan
        return np.where(np.abs(values) > self.largest, overflow, values)

    @ignoring_float_errors()
    def round(self, values: ArrayLike) -> Floats:
        """Round once, to nearest with ties to even."""
        wide = np.asarray(values, np.float64)
        exponent = self.ulp_exponent(wide)
        return self.overflowed(np.ldexp(np.rint(np.ldexp(wide, -exponent)), exponent))

    @ignoring_float_errors()
    def from_bits(self, bits: NDArray[np.integer[Any]]) -> Floats:
        return bits.astype(f"u{self.dtype.itemsize}").view(self.dtype).astype(np.float64)

    def every_value(self) -> Floats:
        return self.from_bits(np.arange(1 << self.bits))

    @ignoring_float_errors()
    def rank(self, values: ArrayLike) -> Integers:
        """How many representable numbers each value lies above zero; negative below it."""
        magnitude = np.abs(values).astype(self.dtype).view(f"i{self.dtype.itemsize}")
        return np.where(np.signbit(values), -1, 1) * magnitude.astype(np.int64)

    def step(self, values: ArrayLike, steps: ArrayLike) -> Floats:
        """Round `values`, then move them by `steps` representable numbers, staying finite."""
        finite = np.clip(np.nan_to_num(values), -self.largest, self.largest)
        rank = self.rank(self.round(finite)) + np.asarray(steps, np.int64)
        magnitude = self.from_bits(np.minimum(np.abs(rank), self.rank(self.largest)))
        return np.where(rank < 0, -magnitude, magnitude)


@functools.cache
def format_of(dtype: np.dtype[Any]) -> Format:
    """The format of a real dtype, or of each part of a complex one."""
    info = ml_dtypes.finfo(dtype)
    part = np.dtype(info.dtype)
    with ignoring_float_errors():
        has_infinity = bool(np.isinf(np.array(np.inf).astype(part).astype(np.float64)))
    return Format(part, info.nmant + 1, info.minexp - info.nmant, float(info.max), has_infinity)


@ignoring_float_errors()
def split_parts(array: NDArray[Any]) -> list[Floats]:
    """A real array as one float64 array, or a complex one as two."""
    parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
    return [part.astype(np.float64) for part in parts]


@ignoring_float_errors()
def to_operands(points: Floats, dtype: np.dtype[Any]) -> list[NDArray[Any]]:
    """Arrays of `dtype` from `points`, which has one row per real operand or complex part."""
    if dtype.kind != "c":
        return [row.astype(dtype) for row in points]
    operands = np.empty((len(points) // 2, points.shape[1]), dtype)
    operands.real, operands.imag = points[0::2], points[1::2]
    return list(operands)


def to_hex(value: float) -> str:
    """`value.hex()` without the trailing zeros."""
    digits, separator, exponent = float(value).hex().partition("p")
    return digits.rstrip("0").rstrip(".") + separator + exponent
