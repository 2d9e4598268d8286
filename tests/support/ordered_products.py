"""Operands that reach each path of `matmul`, with their product in the documented order."""

import functools

import numpy as np

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.checks.accuracy import product_model
from jax_ops.core import dtypes

DISTINCT = 3  # Rows of a, and columns of b. Larger operands repeat them, so the model stays cheap.

# (batch, rows, inner, columns)
SHAPES = {
    "tiles": (1, 55, 531, 77),
    "blocks and threads": (1, 790, 260, 270),
    "one chain, many strips": (1, 101, 255, 300),
    "batch of tiles": (5, 13, 17, 19),
    "few rows": (1, 3, 515, 130),
    "few columns": (1, 130, 515, 3),
    "matrix-vector": (1, 1103, 515, 1),
    "vector-matrix": (1, 1, 515, 1103),
    "dot": (1, 1, 700, 1),
    "long dot": (1, 1, 10_243, 1),
    "batch of dots": (45, 1, 261, 1),
    "tiny matrices": (301, 3, 5, 2),
    "tiny and deeper": (301, 3, 9, 2),
    "small matrices": (70, 8, 8, 7),
    "short rows": (2, 1031, 3, 3),
    "short columns": (1, 4, 4, 1031),
    "short dots": (301, 1, 3, 1),
    "waves": (2, 9, 2309, 21),
    "outer": (1, 70, 1, 90),
    "no terms": (2, 5, 0, 20),
}


def random(dtype, shape, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype == dtypes.BOOL:
        return rng.random(shape) < max(shape, default=1) ** -0.5
    if dtype in dtypes.INTEGERS:
        return samples.arbitrary(dtype, int(np.prod(shape)), seed).reshape(shape)
    values = rng.standard_normal((2, *shape))
    return np.asarray(values[0] + 1j * values[1] if dtype.kind == "c" else values[0]).astype(dtype)


def model(a, b, c=0, alpha=1, beta=0):
    if a.dtype in dtypes.INEXACT:
        return product_model.gemm(a, b, c, alpha, beta)
    c, alpha, beta = (np.asarray(x).astype(a.dtype) for x in (c, alpha, beta))
    return alpha * (a @ b) + beta * c


@functools.cache
def distinct(dtype, inner):
    a, b = random(dtype, (DISTINCT, inner), 1), random(dtype, (inner, DISTINCT), 2)
    return a, b, model(a, b)


def case(dtype, batch, rows, inner, columns):
    a, b, product = distinct(np.dtype(dtype), inner)
    rng = np.random.default_rng(0)
    i, j = rng.integers(0, DISTINCT, (batch, rows)), rng.integers(0, DISTINCT, (batch, columns))
    return a[i], np.ascontiguousarray(b.T[j].mT), product[i[:, :, None], j[:, None, :]]


def transposed(x):
    """The same elements, laid out by columns."""
    return jo.view(np.ascontiguousarray(x.mT)).transpose(0, 2, 1)
