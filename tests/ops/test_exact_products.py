"""With `exact=True`, each element of a product is the exact value, rounded once."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.checks.accuracy.formats import ignoring_float_errors
from jax_ops.core import dtypes
from support.hard_products import SORTS, draw, expected, factors
from support.helpers import FULL, assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")

matmul = functools.partial(jo.matmul, exact=True)
gemm = functools.partial(jo.gemm, exact=True)

DTYPES = dtypes.INEXACT if FULL else [dtypes.FLOAT32, dtypes.FLOAT64]

# The CPU has a plan for each of these.
SHAPES = {
    "tiles": ((7, 300), (300, 35)),
    "row": ((1, 70), (70, 260)),
    "lanes": ((21, 2, 9), (21, 9, 2)),
    "dots": ((2, 1100), (1100, 2)),
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("plan", SHAPES)
def test_hard_factors(plan, dtype):
    for sort in SORTS:
        a, b = factors(sort, dtype, *SHAPES[plan])
        assert_same_bits(matmul(a, b), expected(a, b))


@pytest.mark.parametrize("dtype", DTYPES if FULL else ["float32", "complex128"], ids=str)
@pytest.mark.parametrize("shapes", [((3, 20), (20, 17)), ((1, 20), (20, 2))], ids=["tiles", "dots"])
def test_hard_scales(shapes, dtype):
    """c is often such that it cancels all that the result could hold of the product."""
    rng, wide = np.random.default_rng(0), dtypes.accumulator(np.dtype(dtype))
    special = samples.special_values(wide)
    for sort, scales in itertools.product(SORTS, ("normal", "any size", "special", "undoing")):
        a, b = factors(sort, dtype, *shapes, seed=rng.integers(99))
        c = draw(rng.choice(["normal", "special", "any size"]), dtype, (len(a), b.shape[1]), rng)
        alpha, beta = draw(scales.replace("undoing", "normal"), wide, (2,), rng)
        if scales == "special":
            alpha, beta = rng.choice(special, 2)
        elif scales == "undoing":
            c, beta = expected(a, b, alpha=alpha), wide.type(-1)
        found = gemm(a, b, c, alpha=alpha, beta=beta, preferred_element_type=np.dtype(dtype))
        assert_same_bits(found, expected(a, b, c, alpha=alpha, beta=beta))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_combination_of_special_values(dtype):
    values = samples.special_values(np.dtype(dtype))
    a, b = values[:, None], values[None, :]
    few = values[[0, 1, 3, 8, 15, 16, 18]]
    for alpha, beta in itertools.product(few if FULL else few[[1, 4, 5]], few[:5:2]):
        found = gemm(a, b, values[::-1], alpha=alpha, beta=beta)
        assert_same_bits(found, expected(a, b, values[::-1], alpha=alpha, beta=beta))


def test_values_that_the_order_loses():
    def dot(a, b, dtype):
        return float(matmul(np.array(a, dtype), np.array(b, dtype)))

    assert dot([1e30, 1, -1e30], [1e30, 3, 1e30], "f4") == 3
    assert dot([1e300, 1, -1e300], [1e300, 3, 1e300], "f8") == 3
    assert dot([2.0**-540] * 64, [2.0**-540] * 64, "f8") == 2.0**-1074
    assert dot([1, 2.0**-53, 2.0**-1000], [1, 1, 2.0**-1000], "f8") == 1 + 2.0**-52
    assert dot([1, 2.0**-8, 2.0**-40], [1, 1, 1], jnp.bfloat16) == 1 + 2.0**-7
    assert dot([1e300, -np.inf], [1e300, 1], "f8") == -np.inf
    assert dot([-0.0], [1], "f4").hex() == "0x0.0p+0"
    assert dot([-1e-30], [1e-30], "f4").hex() == "-0x0.0p+0"


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sort", ["normal", "ties", "cancelling"])
def test_padding_order_layout_and_threads_change_nothing(sort, dtype):
    a, b = factors(sort, dtype, (400, 290), (290, 270))
    product = np.asarray(matmul(a, b))
    assert_same_bits(product[::133, ::89], expected(a[::133], b[:, ::89]))
    order = np.random.default_rng(0).permutation(290 + 37)
    left, right = np.pad(a, [(0, 0), (37, 0)]), np.pad(b, [(37, 0), (0, 0)], constant_values=-3)
    turned = jo.view(right[order].T.copy()), jo.view(left[:, order]).T
    assert_same_bits(matmul(*turned).T, product)


def test_long_dots_are_shared_among_threads():
    a, b = factors("nearly cancelling", "complex64", (1, 70_001), (70_001, 1))
    assert_same_bits(matmul(a, b), expected(a, b))


@ignoring_float_errors()
@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("left", "right", "preferred"),
    [
        (jnp.bfloat16, jnp.bfloat16, "float32"),
        ("float32", "float32", "float64"),
        ("float64", "float32", jnp.bfloat16),
        ("int8", jnp.float8_e5m2, "float16"),
        ("complex64", "float64", "complex128"),
        ("complex64", "complex64", "float32"),
    ],
)
def test_a_preferred_dtype_is_rounded_to_once(left, right, preferred):
    a, b = (10 * x for x in factors("normal", "complex128", (9, 40), (40, 20)))
    a, b = (
        (x if np.dtype(t).kind == "c" else x.real).astype(t) for x, t in ((a, left), (b, right))
    )
    whole = np.result_type(preferred, "c8") if np.dtype(left).kind == "c" else preferred
    wide = "complex128" if np.dtype(left).kind == "c" else "float64"
    wanted = expected(a.astype(wide), b.astype(wide), dtype=whole)
    found = matmul(a, b, preferred_element_type=preferred)
    assert_same_bits(found, wanted if whole == preferred else wanted.real)


def test_integers_and_empty_factors():
    a = np.arange(12, dtype=np.int8).reshape(3, 4)
    assert_same_bits(matmul(a, a.T), a @ a.T)
    halves = a.astype(np.float32) / 2
    assert_same_bits(matmul(halves, a.T, preferred_element_type="i4"), (halves @ a.T).astype("i4"))
    for rows, columns in ((3, 5), (1, 1), (0, 2)):
        nothing = np.ones((rows, 0)), np.ones((0, columns))
        assert_same_bits(matmul(*nothing), np.zeros((rows, columns)))
        assert_same_bits(gemm(*nothing, alpha=-2.0), -np.zeros((rows, columns)))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", ["float32", "complex128", jnp.bfloat16])
def test_a_cotangent_is_one_exact_product_even_over_a_batch(dtype):
    x, w = factors("normal", dtype, (3, 4, 5, 6), (4, 6, 7))
    seed = draw("normal", dtype, (3, 4, 5, 7), np.random.default_rng(1))
    of_x, of_w = jax.jit(lambda x, w: jax.vjp(matmul, x, w)[1](seed))(x, w)
    assert_same_bits(of_x, expected(seed, w.swapaxes(1, 2)))
    rows, seeds = (y.swapaxes(0, 1).reshape(4, 15, -1) for y in (x, seed))
    assert_same_bits(of_w, expected(rows.swapaxes(1, 2), seeds))

    def mapped(w):
        return jax.vmap(lambda x: matmul(x, jo.view(w).transpose(0, 2, 1)))(x)

    (turned,) = jax.jit(lambda w: jax.vjp(mapped, w)[1](seed))(w.swapaxes(1, 2))
    assert_same_bits(turned.swapaxes(1, 2), of_w)


def test_mapping_a_cotangent_that_sums_over_a_batch():
    x, w = factors("normal", "f4", (3, 5, 6), (6, 2))
    seeds = draw("normal", "f4", (4, 3, 5, 2), np.random.default_rng(1))
    (found,) = jax.jit(jax.vmap(jax.vjp(functools.partial(matmul, x), w)[1]))(seeds)
    assert_same_bits(found, expected(x.reshape(15, 6).T, seeds.reshape(4, 15, 2)))


@pytest.mark.slow
def test_derivatives_of_any_order_agree_with_jax():
    """On small integers, where nothing is rounded."""
    rng = np.random.default_rng(0)
    operands = [draw("integers", "f8", shape, rng) for shape in [(2, 3, 4), (5, 8), (5,), (), ()]]

    def ours(a, b, c, alpha, beta):
        right = jo.view(b)[:, ::2].T.broadcast_to((3, 1, 4, 5))
        return (gemm(a, right, c, alpha=alpha + 3, beta=beta + 3) ** 2).sum()

    def stock(a, b, c, alpha, beta):
        return 3 * (((alpha + 3) * a @ b[:, ::2].T + (beta + 3) * c) ** 2).sum()

    def derivatives(f):
        first = jax.grad(f, range(5))
        second = jax.grad(lambda *x: sum((y**2).sum() for y in first(*x)), range(5))
        return jax.tree.leaves(jax.jit(lambda *x: (jax.jvp(first, x, x), second(*x)))(*operands))

    for found, wanted in zip(derivatives(ours), derivatives(stock), strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.slow
def test_an_export_with_symbolic_lengths():
    def gradient(x, w):
        return jax.grad(lambda w: jo.sum(matmul(x, w)))(w)

    batch, inner = jax.export.symbolic_shape("batch, inner")
    types = (jax.ShapeDtypeStruct(shape, "f4") for shape in [(batch, 3, inner), (inner, 4)])
    exported = jax.export.export(jax.jit(gradient), disabled_checks=jo.export_checks())(*types)
    x, w = factors("any size", "f4", (5, 3, 6), (6, 4))
    wanted = expected(x.reshape(15, 6).T, np.ones((15, 4), "f4"))
    assert_same_bits(exported.call(x, w), wanted)
