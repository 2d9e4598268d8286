"""Encoded calls that reach every path of the kernels of exact products."""

import functools

import jax
import numpy as np

import jax_ops as jo
from cases import Case
from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout
from jax_ops.native import targets
from jax_ops.primitives.exact_matmul import EXACT_MATMUL
from jax_ops.primitives.partial_products import Form
from support import hard_products
from support.helpers import FULL, assert_same_bits


def _words(*words):
    return np.array([_native.ENCODING_VERSION, *words], np.int64)


def product(operands, form=Form.ROUNDED):
    dtype, views = operands[0].dtype, [jo.View(x, Layout.dense(x.shape)) for x in operands]
    signature = EXACT_MATMUL.signature([x.shape for x in operands])
    call = _words(*EXACT_MATMUL.encode(signature.broadcast(views), dtype, form).words)
    inputs = [*operands, np.zeros((0, operands[0].shape[-1]), bool)]
    result = jax.ShapeDtypeStruct(signature.shape, dtype)
    if form is not Form.ROUNDED:
        result = jax.ShapeDtypeStruct((*signature.shape, form.words(dtype)), np.uint32)
    sort = Estimates if form in (Form.ESTIMATE, Form.CLOSE_ESTIMATE) else Case
    return sort(call, inputs, [result], target=targets.EXACT_PRODUCT)


def merge(totals, dtype, form, scales=()):
    call = _words(dtypes.ALL.index(dtypes.accumulator(dtype)), form.value)
    results = [jax.ShapeDtypeStruct(totals.shape[:1], x) for x in (dtype, bool)]
    return Case(call, [totals, *scales], results, target=targets.EXACT_MERGE)


class Estimates(Case):
    """Each backend has estimates of its own. Those that leave no doubt must round alike."""

    def check(self, results):
        (totals,), (a, b, _) = results, self.inputs
        values, doubts = merge(
            totals.reshape(-1, 1, totals.shape[-1]), a.dtype, Form.ESTIMATE
        ).expected
        assert doubts.mean() < 0.75
        assert_same_bits(values[~doubts], product([a, b]).expected[0].ravel()[~doubts])


def _factors(dtype, rows, inner, columns):
    """A batch, with a matrix of each hard sort."""
    shapes = (rows, inner), (inner, columns)
    pairs = [hard_products.factors(sort, dtype, *shapes) for sort in hard_products.SORTS]
    return [np.stack(x) for x in zip(*pairs, strict=True)]


def _scales(dtype, *shapes):
    rng, wide = np.random.default_rng(0), dtypes.accumulator(np.dtype(dtype))
    sorts = zip(("special", "normal", "integers"), (dtype, wide, wide), shapes, strict=True)
    return [hard_products.draw(*sort, rng) for sort in sorts]


def matmul(dtype, *lengths, form=Form.ROUNDED):
    return product(_factors(dtype, *lengths), form)


def gemm(dtype, rows, inner, columns):
    each = (len(hard_products.SORTS), 1, 1)
    scales = _scales(dtype, (rows, columns), each, each)
    return product([*_factors(dtype, rows, inner, columns), *scales])


def merged(dtype, form):
    a, b = _factors(dtype, 5, 30, 6)
    shards = [product([a[..., k : k + 10], b[:, k : k + 10]], form) for k in (0, 10, 20)]
    totals = np.stack([case.expected[0] for case in shards], -2)
    totals = totals.reshape(-1, *totals.shape[-2:])
    return merge(totals, a.dtype, form, _scales(dtypes.accumulator(a.dtype), *[(len(totals),)] * 3))


def _cases():
    make = functools.partial
    yield "tiles", make(matmul, "float32", 9, 260, 8)
    if not FULL:
        return
    yield "skinny", make(gemm, "complex128", 2, 600, 3)
    yield "estimates", make(matmul, "float32", 8, 20, 9, form=Form.ESTIMATE)
    yield "accumulators", make(matmul, "float64", 1, 20, 2, form=Form.ACCUMULATOR)
    yield "merged-estimates", make(merged, "complex64", Form.ESTIMATE)
    yield "merged-accumulators", make(merged, "float64", Form.ACCUMULATOR)
    yield "many-tiles", make(matmul, "float32", 70, 30, 67)
    yield "no-terms", make(product, [np.ones((9, 0), "f4"), np.ones((0, 9), "f4")])
    for dtype in dtypes.INEXACT:
        yield f"tiles-{dtype}-scaled", make(gemm, dtype, 9, 260, 8)
        yield f"skinny-{dtype}", make(matmul, dtype, 2, 600, 3)
    for dtype in ("float64", "complex64"):
        yield f"close-{dtype}", make(matmul, dtype, 8, 20, 9, form=Form.CLOSE_ESTIMATE)
        yield f"skinny-estimates-{dtype}", make(matmul, dtype, 2, 20, 3, form=Form.ESTIMATE)


EXACT_PRODUCTS = dict(_cases())
