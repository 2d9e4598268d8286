"""Factorizations and solves, in strict mode."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.lax import linalg
from numpy.typing import NDArray

from jax_ops.checks import samples
from jax_ops.checks.entry import Function, Trial
from jax_ops.checks.strict import StrictEntry
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType

# Each dtype costs a compilation. These two have both precisions, and both kinds of number.
_REAL_AND_COMPLEX = (dtypes.FLOAT32, dtypes.COMPLEX[1])
_REAL = (dtypes.FLOAT32, dtypes.FLOAT64)

Operands = list[NDArray[Any]]


def _uniform(dtype: DType, *shape: int, stream: int = 0) -> NDArray[Any]:
    return samples.uniform(dtype, -1, 1, math.prod(shape), stream).reshape(shape)


def _square(dtype: DType, n: int, *batch: int) -> Operands:
    return [_uniform(dtype, *batch, n, n)]


def _tall(dtype: DType, n: int, *batch: int) -> Operands:
    return [_uniform(dtype, *batch, 2 * n, n)]


def _dominant(dtype: DType, n: int, *batch: int) -> Operands:
    """Its lower triangle is that of a positive definite matrix."""
    return [_uniform(dtype, *batch, n, n) + (n * np.eye(n)).astype(dtype)]


def _triangular_system(dtype: DType, n: int, *batch: int) -> Operands:
    return [*_dominant(dtype, n, *batch), _uniform(dtype, *batch, n, n, stream=1)]


def _tridiagonal_system(dtype: DType, n: int, *batch: int) -> Operands:
    return [*_uniform(dtype, 3, *batch, n), _uniform(dtype, *batch, n, 2, stream=1)]


def _factor_and_vector(dtype: DType, n: int) -> Operands:
    return [np.triu(_dominant(dtype, n)[0]), _uniform(dtype, n, stream=1)]


def _reflections(dtype: DType, n: int, *batch: int) -> Operands:
    """They are not unitary, but the tails are short enough that their product stays in range."""
    return [_uniform(dtype, *batch, n, n) / 16, _uniform(dtype, *batch, n, stream=1)]


def _reflections_and_matrix(dtype: DType, n: int, *batch: int) -> Operands:
    return [*_reflections(dtype, n, *batch), _uniform(dtype, *batch, n, n, stream=2)]


def _entry(
    name: str,
    function: Function,
    operands: Callable[..., Operands],
    size: int,
    timed: Sequence[tuple[int, ...]] = ((4,), (4, 1000), (256,)),
    types: Sequence[DType] = _REAL_AND_COMPLEX,
) -> StrictEntry:
    """The digested `size` spans several blocks. Each of `timed` is a size, and perhaps a batch."""

    def digested_trials(dtype: DType) -> Iterator[Trial]:
        yield Trial(operands(dtype, size))

    def timed_trials(dtype: DType) -> Iterator[Trial]:
        for sizes in timed:
            arrays = operands(dtype, *sizes)
            yield Trial(arrays, label="x".join(map(str, arrays[0].shape)))

    return StrictEntry(name, function, types, digested_trials, timed_trials)


_LARGE_TOO = ((4,), (4, 1000), (256,), (2048,))
_solve = functools.partial(linalg.triangular_solve, left_side=True, lower=False)
_cholesky = functools.partial(linalg.cholesky, symmetrize_input=False)
_product = functools.partial(linalg.symmetric_product, alpha=0.3, beta=-0.7)
_thin_qr = functools.partial(linalg.qr, full_matrices=False)
_thin_svd = functools.partial(linalg.svd, full_matrices=False)

ENTRIES = [
    _entry("triangular_solve", _solve, _triangular_system, 131, _LARGE_TOO),
    _entry("tridiagonal_solve", linalg.tridiagonal_solve, _tridiagonal_system, 50),
    _entry("cholesky", _cholesky, _dominant, 131, _LARGE_TOO),
    # XLA unrolls this one, and takes long to compile a large matrix.
    _entry("cholesky_update", linalg.cholesky_update, _factor_and_vector, 20, [(16,)], _REAL),
    _entry("symmetric_product", _product, _triangular_system, 20, types=_REAL),
    _entry("lu", linalg.lu, _square, 131, _LARGE_TOO),
    _entry("qr", _thin_qr, _tall, 35),
    _entry("pivoted_qr", functools.partial(_thin_qr, pivoting=True), _square, 20),
    _entry("householder_product", linalg.householder_product, _reflections, 35),
    _entry("ormqr", functools.partial(linalg.ormqr, transpose=True), _reflections_and_matrix, 35),
    _entry("tridiagonal", linalg.tridiagonal, _square, 20),
    _entry("hessenberg", linalg.hessenberg, _square, 20),
    _entry("eigh", functools.partial(linalg.eigh, symmetrize_input=False), _square, 20),
    # Only a tall matrix takes every step, QR included.
    _entry("svd", _thin_svd, _tall, 20),
]
