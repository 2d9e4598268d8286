"""The documented order of a product, one MPFR operation at a time."""

from collections.abc import Sequence
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jax_ops.checks.accuracy.formats import (
    format_of,
    ignoring_float_errors,
    split_parts,
    to_operands,
)

CHAIN_LENGTH = 256

Number = list[Any]  # One part if it is real, and two if it is complex.


def _chain(xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    partial = gmpy2.mpfr(0)
    for x, y in zip(xs, ys, strict=True):
        partial = gmpy2.fma(x, y, partial)
    return partial


def _total(row: Sequence[Sequence[Any]], column: Sequence[Sequence[Any]]) -> Number:
    """Each holds a list for each part."""
    total = [gmpy2.mpfr(0)] * len(row)
    for start in range(0, len(row[0]), CHAIN_LENGTH):
        terms = slice(start, start + CHAIN_LENGTH)
        chain = [_chain(x[terms], y[terms]) for x in row for y in column]
        if len(row) == 2:
            chain = [chain[0] - chain[3], chain[1] + chain[2]]
        total = [before + part for before, part in zip(total, chain, strict=True)]
    return total


def _add_scaled(scale: Number, z: Number, addend: Number) -> Number:
    if len(scale) == 2 and scale[1] != 0:
        addend = [gmpy2.fma(-scale[1], z[1], addend[0]), gmpy2.fma(scale[1], z[0], addend[1])]
    return [gmpy2.fma(scale[0], part, other) for part, other in zip(z, addend, strict=True)]


@ignoring_float_errors()
def gemm(
    a: NDArray[Any], b: NDArray[Any], c: ArrayLike = 0, alpha: ArrayLike = 1, beta: ArrayLike = 0
) -> NDArray[Any]:
    """For two matrices of one inexact dtype. With the defaults, this is `matmul` too."""
    wide = np.dtype(np.float32) if a.itemsize < 4 else a.dtype
    shape = (a.shape[0], b.shape[1])

    def parts(x: ArrayLike) -> NDArray[np.object_]:
        exact = np.frompyfunc(gmpy2.mpfr, 1, 1)
        return np.asarray(exact(np.stack(split_parts(np.asarray(x).astype(wide)))))

    with gmpy2.context(gmpy2.ieee(format_of(wide).bits)):
        rows, columns, addends = parts(a), parts(b), parts(np.broadcast_to(c, shape))
        first_scale, second_scale = list(parts(alpha)), list(parts(beta))
        result = np.empty((len(rows), *shape))
        for i, j in np.ndindex(shape):
            addend = [-gmpy2.mpfr(0)] * len(rows)
            if any(second_scale):
                addend = _add_scaled(second_scale, list(addends[:, i, j]), addend)
            total = _total(rows[:, i].tolist(), columns[:, :, j].tolist())
            result[:, i, j] = _add_scaled(first_scale, total, addend)
    rounded = format_of(a.dtype).round(result).reshape(len(rows), -1)
    return to_operands(rounded, a.dtype)[0].reshape(shape)
