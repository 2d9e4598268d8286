"""`exact_products=True` makes every product of a strict program exact."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from support.hard_products import draw, expected, factors
from support.helpers import assert_same_bits, run_python

MODE = {"strict": True, "exact_products": True}
exactly = functools.partial(jo.fuse, **MODE)

A, B = factors("nearly cancelling", "float32", (4, 10), (10, 4))
EXACT = expected(A, B)


def normal(*shape):
    return draw("normal", "float32", shape, np.random.default_rng(shape))


def in_a_loop(a, b):
    return lax.fori_loop(0, 3, lambda i, y: jnp.where(i == 2, (a * (i - 1)) @ b, y), EXACT * 0)


WAYS = {
    "matmul": jnp.matmul,
    "two axes": lambda a, b: jnp.tensordot(a.reshape(4, 2, 5), b.reshape(2, 5, 4)),
    "our gemm": jo.gemm,
    "loop": in_a_loop,
    "branch": lambda a, b: lax.cond(a[0, 0] < 9, jnp.matmul, lambda a, b: a[:, :4], a, b),
    "mapped": jax.vmap(jnp.matmul, (0, None)),
    "gradient": lambda a, b: jax.vjp(lambda w: a.T @ w, EXACT)[1](b)[0],
    "a weaker mode inside": jo.fuse(jnp.matmul, strict=True),
    "convolution": lambda a, b: lax.conv(a.reshape(4, 2, 5), b.T.reshape(4, 2, 5), [1], "VALID")[
        ..., 0
    ],
}


def test_the_order_gets_these_factors_wrong():
    assert (np.asarray(jo.matmul(A, B)) != EXACT).mean() > 0.5


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_a_product(way):
    assert_same_bits(exactly(WAYS[way])(A, B), EXACT)


def test_transformations_outside_keep_the_mode():
    fused = exactly(lambda a, w: a.T @ w)
    assert_same_bits(jax.vjp(lambda w: fused(A, w), EXACT)[1](B)[0], EXACT)
    assert_same_bits(jax.vmap(exactly(jnp.matmul), (0, None))(A, B), EXACT)
    assert_same_bits(jo.fuse(exactly(jnp.matmul))(A, B), EXACT)


def test_no_cache_mixes_the_modes_up():
    def function(a, b):
        return a @ b

    ordered, jitted = np.asarray(jo.matmul(A, B)), jax.jit(function)
    for exact in (False, True, False):
        mode, wanted = {"strict": True, "exact_products": exact}, EXACT if exact else ordered
        assert_same_bits(jo.fuse(function, **mode)(A, B), wanted)
        with jo.fusing(**mode):
            assert_same_bits(jitted(A, B), wanted)
            assert_same_bits(lax.dot(A, B), wanted)
        with jax.disable_jit():
            assert_same_bits(jo.fuse(function, **mode)(A, B), wanted)
        explanation = str(jo.explain(lambda a, b: jo.matmul(a, b), **mode)(A, B))
        assert ("exact_matmul" in explanation) == exact


@pytest.mark.slow
def test_reversing_a_batch_changes_no_gradient():
    def loss(weights, x):
        hidden = jnp.tanh(lax.conv(x, weights[0], (2,), "SAME"))
        return jnp.mean((hidden @ weights[1]) ** 2)

    gradient, weights = exactly(jax.grad(loss)), [normal(3, 2, 3), normal(4, 5)]
    x = normal(300, 2, 8)
    jax.tree.map(assert_same_bits, gradient(weights, x), gradient(weights, x[::-1]))


@pytest.mark.slow
def test_each_ragged_group_is_one_exact_product():
    x, weights, cotangent = normal(300, 3), normal(4, 3, 2), normal(300, 2)
    sizes = np.array([3, 260, 0, 33], np.int32)

    def function(x, weights, cotangent, sizes):
        y, transpose = jax.vjp(lambda weights: lax.ragged_dot(x, weights, sizes), weights)
        return y, *transpose(cotangent)

    y, totals = map(np.asarray, exactly(function)(x, weights, cotangent, sizes))
    for group, end in enumerate(np.cumsum(sizes)):
        rows = slice(end - sizes[group], end)
        assert_same_bits(y[rows], expected(x[rows], weights[group]))
        assert_same_bits(totals[group], expected(x[rows].T, cotangent[rows]))


@pytest.mark.slow
def test_a_factorization_keeps_its_bits():
    def solve(a):
        return lax.linalg.triangular_solve(a, a, lower=True)

    a = normal(70, 70) + 9 * np.eye(70, dtype=np.float32)
    text = exactly(solve).lower(a).as_text()
    assert text == jo.fuse(solve, strict=True).lower(a).as_text()
    assert "exact_product" not in text


def test_it_needs_strict_mode():
    for name, use in {
        "fuse": lambda: jo.fuse(exact_products=True),
        "explain": lambda: jo.explain(jnp.matmul, exact_products=True),
        "fusing": lambda: jo.fusing(exact_products=True).__enter__(),
    }.items():
        with pytest.raises(ValueError, match=f"jax_ops.{name}: exact_products=True needs strict"):
            use()


@pytest.mark.slow
def test_the_command(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import jax.numpy as jnp\nprint(jnp.array([1e9, 3, -1e9]) @ jnp.ones(3))")
    command = ["-m", "jax_ops", "run", "--exact-products"]
    assert run_python(*command, "--strict", script).stdout == "3.0\n"
    refused = run_python(*command, script)
    assert refused.returncode == 2
    assert "--exact-products needs --strict" in refused.stderr
