"""Operands for the benchmark and the digests: the same bits on every machine and NumPy version."""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jax_ops.core import dtypes
from jax_ops.core.counts import OF_COUNTS
from jax_ops.core.dtypes import DType
from jax_ops.primitives.record import ElementwiseOp

Operands = list[NDArray[Any]]


def typical_operands(op: ElementwiseOp, dtype: DType, size: int) -> Operands:
    """Uniform over the range where each operand usually lies."""
    drawn = [
        uniform(operand_dtype, low, high, size, stream)
        for stream, (operand_dtype, (low, high)) in enumerate(
            zip(op.operand_dtypes(dtype), op.typical, strict=True)
        )
    ]
    return [np.floor(x) if position in op.whole else x for position, x in enumerate(drawn)]


def varied_operands(op: ElementwiseOp, dtype: DType, size: int) -> Operands:
    """All combinations of special values, then `size` typical and `size` arbitrary bit patterns.

    Those mostly give NaN, 0 or 1 in a function of a distribution, so it gets its own as well.
    """
    types = op.operand_dtypes(dtype)
    specials = [special_values(operand_dtype) for operand_dtype in types]
    # Where there would be over 4,096 combinations, the special values are thinned out.
    grid = np.meshgrid(*(values[:: 1 + len(values) ** op.arity // 4096] for values in specials))
    batches = [
        [special.ravel() for special in grid],
        typical_operands(op, dtype, size),
        [arbitrary(operand_dtype, size, stream) for stream, operand_dtype in enumerate(types)],
    ]
    if op.family == "incomplete" or op.name in OF_COUNTS:
        batches.append(distribution_operands(op, dtype, size))
    return [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]


def whole_power_operands(dtype: DType, exponent_dtype: DType, size: int) -> Operands:
    """Special bases and exponents; then exponents of any length, on bases that keep them in range.

    Those bases are near 1 or -1, or in a complex dtype near i or -i too.
    """
    grid = np.meshgrid(special_values(dtype), special_values(exponent_dtype))
    width = 8 * exponent_dtype.itemsize
    shifts = (_words(size, 1) % np.uint64(width)).astype(exponent_dtype)
    exponents = arbitrary(exponent_dtype, size) >> shifts
    reach = 1 / np.maximum(np.abs(exponents.astype(np.float64)), 64)
    bases: NDArray[Any] = 1 + uniform(dtypes.FLOAT64, -16, 16, size, 2) * reach
    if dtype in dtypes.COMPLEX:
        bases = bases + 1j * (uniform(dtypes.FLOAT64, -16, 16, size, 3) * reach)
        bases[::3] *= 1j
    bases[::2] *= -1
    bases = (bases.astype(np.float32) if dtype in dtypes.NARROW else bases).astype(dtype)
    return [np.concatenate([a.ravel(), b]) for a, b in zip(grid, (bases, exponents), strict=True)]


def distribution_operands(op: ElementwiseOp, dtype: DType, size: int) -> Operands:
    """For a function of one or two shapes or counts, and then of a point or a parameter.

    The first are tiny, ordinary or large. The last is near their mean, far out in a tail, or near
    an end of its range, so that each method of computing the function has its turn.
    """

    def powers(low: int, high: int, stream: int) -> NDArray[Any]:
        exponents = uniform(dtypes.INT32, low, high, size, stream)
        return np.asarray(np.ldexp(uniform(dtypes.FLOAT64, 1, 2, size, stream + 1), exponents))

    def one_of(stream: int, *choices: NDArray[Any]) -> NDArray[Any]:
        picks = (_words(size, stream) % np.uint64(len(choices))).astype(np.intp)
        return np.asarray(np.choose(picks, choices))

    info: Any = jnp.finfo(dtype)
    least, most = info.minexp - info.nmant, min(info.maxexp - 3, 50 if op.whole else 23)
    a, b = (
        one_of(k, powers(least, 0, k + 1), powers(-4, min(most, 9), k + 3), powers(0, most, k + 5))
        for k in (10, 20)
    )
    a, b = (np.floor(x) if position in op.whole else x for position, x in enumerate((a, b)))
    deviations = uniform(dtypes.FLOAT64, -4, 4, size, 30) * one_of(31, a * 0 + 1, a * 0 + 9)
    small = one_of(32, powers(least, 0, 33), powers(-info.nmant, 0, 35), powers(-4, 0, 37))
    if op.arity == 2:
        rows = [a, one_of(40, np.abs(a + deviations * np.sqrt(a)), small, 16 * small)]
    else:
        total = np.maximum(a + b, 2.0**-1000)
        near_mean = np.clip((a + deviations * np.sqrt(a * (b / total))) / total, 0, 1)
        rows = [a, b, one_of(40, near_mean, near_mean, small / 2, 1 - small / 2)]
        if op.name == "binom_logpmf":
            rows[1] = a + b
        if op.name == "nbinom_logpmf":
            rows[2] = 1 - rows[2]
    return [(x.astype(np.float32) if dtype in dtypes.NARROW else x).astype(dtype) for x in rows]


def hard_terms(dtype: DType, rows: int, length: int, stream: int = 0) -> NDArray[Any]:
    """Rows to add up. They take turns at being ordinary, and hard in each of seven ways.

    `stream` seeds the generator, here and in the other functions that take it.
    """
    if dtype in dtypes.COMPLEX:
        parts = [hard_terms(np.finfo(dtype).dtype, rows, length, stream + k) for k in (0, 100)]
        return np.stack(parts, axis=-1).view(dtype)[..., 0]
    anything = arbitrary(dtype, rows * length, stream).reshape(rows, length)
    if dtype not in dtypes.FLOATS:
        return anything

    def drawn(values: Any, offset: int) -> NDArray[Any]:
        """Rows of random picks from `values`."""
        picks = _words(rows * length, stream + offset) % np.uint64(len(values))
        return np.take(np.asarray(values, np.float64), picks.astype(np.intp)).reshape(rows, length)

    info: Any = jnp.finfo(dtype)
    tiny, huge, ulp = float(info.smallest_subnormal), float(info.max), float(info.eps)
    with np.errstate(invalid="ignore"):
        wild = np.nan_to_num(anything.astype(np.float64), nan=1, posinf=huge, neginf=-huge)
    ordinary = uniform(dtype, -2, 2, rows * length, stream + 1).reshape(rows, length)
    pairs = max(length - 3, 0) // 2

    def cancelling(terms: NDArray[Any], survivors: NDArray[Any]) -> NDArray[Any]:
        """Rows of terms that cancel in pairs, and a few survivors that make the whole sum."""
        return np.hstack([terms[:, :pairs], -terms[:, :pairs], survivors[:, : length - 2 * pairs]])

    # A number, half of its last place, and tiny terms that decide which way their sum rounds.
    near_tie = drawn([0, 0, tiny, -tiny], 2)
    near_tie[:, :2] = np.stack([drawn([1, 1 + ulp], 3), drawn([ulp / 2], 3)], -1)[:, 0, :length]
    kinds = [
        ordinary,
        wild,
        cancelling(wild, ordinary),
        cancelling(ordinary, near_tie),
        cancelling(wild, drawn([tiny, -tiny, 3 * tiny, 0], 4)),
        # Partial sums overflow, and the total is on or near the point where it would.
        cancelling(
            drawn([huge, -huge], 5), drawn([huge, -huge, 2.0 ** (info.maxexp - 1) * ulp / 2], 6)
        ),
        # Nearly all -0; then finite, but for a rare infinity or NaN.
        drawn([-0.0] * 4 * length + [0.0, tiny], 7),
        drawn([1.5] * 2 * length + [np.inf, -np.inf, np.nan], 8),
    ]
    chosen = np.stack([kind.astype(np.float64) for kind in kinds])[
        np.arange(rows) % len(kinds), np.arange(rows)
    ]
    # Each row is shuffled, so that the terms which cancel lie apart.
    order = np.argsort(_words(rows * length, stream + 9).reshape(rows, length), kind="stable")
    return canonical_nans(np.take_along_axis(chosen, order, axis=1).astype(dtype))


def special_values(dtype: DType) -> NDArray[Any]:
    if dtype == dtypes.BOOL:
        return np.array([False, True])
    if dtype in dtypes.INTEGERS:
        limits, width = np.iinfo(dtype), 8 * dtype.itemsize
        small = np.array([0, 1, 2, 3, -1, -2, -3, width - 1, width, width + 1]).astype(dtype)
        return np.concatenate([small, np.array([limits.min, limits.min + 1, limits.max], dtype)])
    if dtype in dtypes.COMPLEX:
        parts = special_values(np.finfo(dtype).dtype)
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    info: Any = jnp.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, info.max, np.inf]
    values = np.array([*(sign * float(x) for x in sizes for sign in (1, -1)), np.nan])
    return canonical_nans(values.astype(dtype))


def arbitrary(dtype: DType, size: int, stream: int = 0) -> NDArray[Any]:
    """Uniform over bit patterns."""
    if dtype == dtypes.BOOL:
        return np.asarray(_words(size, stream) >> 63 == 1)
    return canonical_nans(_words(2 * size, stream).view(dtype)[:size])


def canonical_nans(x: NDArray[Any]) -> NDArray[Any]:
    """A NaN's sign and payload are outside the contract."""
    if x.dtype not in dtypes.INEXACT:
        return x
    parts = x.copy().view(x.real.dtype)
    with np.errstate(invalid="ignore"):
        parts[np.isnan(parts)] = np.nan
    return parts.view(x.dtype)


def uniform(dtype: DType, low: float, high: float, size: int, stream: int = 0) -> NDArray[Any]:
    if dtype == dtypes.BOOL:
        return arbitrary(dtype, size, stream)
    if dtype in dtypes.COMPLEX:
        return uniform(np.finfo(dtype).dtype, low, high, 2 * size, stream).view(dtype)
    low = max(low, 0) if dtype in dtypes.UNSIGNED else low
    values = low + (high - low) * ((_words(size, stream) >> 11) * 2.0**-53)
    # By way of float32, so that it does not matter how ml_dtypes rounds a float64.
    return (values.astype(np.float32) if dtype in dtypes.NARROW else values).astype(dtype)


def _words(count: int, stream: int) -> NDArray[np.uint64]:
    """NumPy promises that a bit generator's raw stream never changes."""
    return np.random.PCG64(stream).random_raw(count)
