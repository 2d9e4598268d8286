"""Encoded products that reach every path of their kernels."""

import functools

import jax
import numpy as np

import jax_ops as jo
from cases import Case, ScratchCase, random_bits
from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout
from jax_ops.native import targets
from jax_ops.primitives.matmul import MATMUL


def values(dtype, shape, seed):
    """Floats are of like size, so that every term and its place in the order show."""
    if np.dtype(dtype) not in dtypes.INEXACT:
        return random_bits(dtype, shape, seed)
    re, im = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def encoded(operands, dtype, result=None):
    """Of arrays, and views of NumPy arrays."""
    bases = [x.base if isinstance(x, jo.View) else x for x in operands]
    layouts = [x.layout if isinstance(x, jo.View) else Layout.dense(x.shape) for x in operands]
    signature = MATMUL.signature([layout.shape for layout in layouts])
    shape, full = signature.shape, signature.broadcast(list(map(jo.View, bases, layouts)))
    call = np.array(
        [_native.ENCODING_VERSION, *MATMUL.encode(full, np.dtype(dtype)).words], np.int64
    )
    inputs = [*bases, np.zeros((0, layouts[0].shape[-1]), bool)]
    results = [jax.ShapeDtypeStruct(shape, result or dtype)]
    return Case(call, inputs, results, target=targets.PRODUCT)


def _view(x):
    return jo.View(x, Layout.dense(x.shape))


def matmul(dtype, a_shape, b_shape, arrange=lambda a, b: (a, b)):
    return encoded(
        arrange(_view(values(dtype, a_shape, 1)), _view(values(dtype, b_shape, 2))), dtype
    )


def gemm(types, dtype, result, rows, columns, beta=None):
    shapes = [(2, rows, 260), (260, columns), (columns,), (2, 1, 1), ()]
    operands = [values(*entry) for entry in zip(types, shapes, range(5), strict=True)]
    if beta is not None:
        operands[2][::2], operands[4][...] = np.nan, beta
    return encoded(operands, dtype, result)


def long(case, slots):
    """The same product, with scratch for so many totals of each result."""
    (result,) = case.results
    size = slots * result.size * dtypes.accumulator(result.dtype).itemsize
    results = [result, jax.ShapeDtypeStruct((size,), np.uint8)]
    found = ScratchCase(case.call, case.inputs, results, target=targets.LONG_PRODUCT)
    found.expected = case.expected
    return found


def _subnormal(rows):
    a = values("float32", (rows, 20), 1) * np.float32(2**-70)
    return encoded([a, _view(a).T], "float32")


def _cases():
    make, f32 = functools.partial, functools.partial(functools.partial, matmul, "float32")
    yield "tiles", f32((35, 531), (531, 37))
    yield "tiles-transposed", f32((258, 33), (40, 258), lambda a, b: (a.T, b.T))
    yield "tiles-reversed", f32((40, 50), (50, 20), lambda a, b: (a[::-1, ::-2], b[1::2, ::-1]))
    yield "tiles-broadcast", f32((2, 1, 9, 17), (3, 17, 11))
    yield "tiles-shared-a", f32((9, 17), (12, 17, 1))
    yield "tiles-no-terms", f32((9, 0), (0, 9))
    yield "tiles-subnormal", make(_subnormal, 9)
    yield "matrix-vector", f32((70, 1031), (1031, 1))
    yield "vector-matrix", f32((1, 2400), (2400, 70))
    yield "dot-in-waves", f32((1, 70_003), (70_003, 1))
    yield "tiny-matrices", f32((5, 20, 3, 5), (20, 5, 2))
    yield "skinny-reversed", f32((3, 600), (600, 2), lambda a, b: (a[:, ::-1], b[::-1]))
    yield "skinny-no-terms", f32((3, 0), (0, 2))
    yield "skinny-subnormal", make(_subnormal, 3)
    yield "long-dot", lambda: long(matmul("float32", (1, 70_003), (70_003, 1)), 300)
    yield "long-in-waves", lambda: long(matmul("float32", (2, 3, 2305), (2305, 5)), 4)
    yield "long-tiles", lambda: long(matmul("float32", (9, 1280), (1280, 11)), 4)
    yield "long-no-room", lambda: long(matmul("float32", (1, 600), (600, 2)), 2)
    yield "long-scaled", lambda: long(gemm(["bfloat16"] * 5, "bfloat16", "bfloat16", 2, 3), 3)
    for kind, rows in [("tiles", 9), ("skinny", 2)]:
        for dtype in ("bool", "int64", "float64", "complex64"):
            yield f"{kind}-{dtype}", make(gemm, [dtype] * 5, dtype, dtype, rows, rows + 1)
        mixed = ["int16", "bfloat16", "bfloat16", "float32", "float32"]
        yield f"{kind}-mixed", make(gemm, mixed, "bfloat16", "bfloat16", rows, rows + 1)
        yield f"{kind}-beta-0", make(gemm, mixed, "bfloat16", "bfloat16", rows, rows + 1, beta=0)


PRODUCTS = dict(_cases())

# These have enough tiles for each thread to take 4 by 4 or 8 by 8 results.
LARGE_PRODUCTS = {
    "float32-8": functools.partial(matmul, "float32", (128, 70, 259), (128, 259, 131)),
    "float32-4": functools.partial(matmul, "float32", (128, 35, 259), (128, 259, 67)),
    "float64-4": functools.partial(matmul, "float64", (128, 35, 259), (128, 259, 67)),
}
