"""`fuse` on sharded arrays: local work stays local, and strict mode has one device's bits."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

import jax_ops as jo
from support.helpers import assert_same_bits, our_calls
from support.meshes import KINDS, collectives, make_mesh, put, telling

strict = functools.partial(jo.fuse, strict=True)
each_kind = pytest.mark.parametrize("kind", KINDS)
X, W, ROW = telling((16, 8, 40)), telling((40, 6), 1), telling((40,), 2)


def local(x, w, row):
    y = jnp.tan(x * jnp.cos(row)) + jnp.ones_like(x)[..., :1] * x[..., ::-1]
    return jnp.cbrt(y), jnp.tan(x).sum(-1), jax.nn.softmax(x @ w), x.argmax(-1)


@each_kind
@pytest.mark.parametrize("is_strict", [False, True])
def test_local_work_needs_no_collective(kind, is_strict):
    mesh, fused = make_mesh(kind), jo.fuse(local, strict=is_strict)
    x = put(X, mesh, "x", "y")
    with jax.set_mesh(mesh):
        assert our_calls(fused, x, W, ROW)
        assert collectives(jax.jit(fused).lower(x, W, ROW).compile()) == []
        results = fused(x, W, ROW)
    for got, want in zip(results, fused(X, W, ROW), strict=True):
        assert got.sharding.is_equivalent_to(jax.NamedSharding(mesh, P("x", "y")), got.ndim)
        if is_strict:
            assert_same_bits(got, want)
        else:
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "axis", "is_closed"),
    [("explicit", 2, True), ("explicit", 0, False), ("auto", 2, True), ("mixed", 2, False)],
)
def test_explain_says_whether_a_reduction_joins_its_region(kind, axis, is_closed):
    def f(x):
        return jnp.tan(x).max(axis)

    x = put(X, make_mesh(kind), "x", "y")
    assert ("closed by max" in str(jo.explain(f, strict=True)(x))) == is_closed
    assert ("jax_ops_map_reduce" in jax.jit(strict(f)).lower(x).as_text()) == is_closed
    assert_same_bits(strict(f)(x), strict(f)(X))


@pytest.mark.sampled(3)
@each_kind
def test_a_strict_gradient_has_the_bits_of_one_device(kind):
    def loss(w, row, x, wrap=lambda f: f):
        @wrap
        def each(x):
            return jax.nn.logsumexp(jnp.tanh(x + row) @ w, -1)

        return jax.vmap(each)(x).mean()

    mesh, gradient = make_mesh(kind), strict(jax.grad(loss, (0, 1)))
    with jax.set_mesh(mesh):
        x = put(X, mesh, "x", "y")
        results = gradient(W, ROW, x)
        inside_out = jax.grad(loss, (0, 1))(W, ROW, x, strict)
    for got, other, want in zip(results, inside_out, gradient(W, ROW, X), strict=True):
        assert_same_bits(got, want)
        np.testing.assert_allclose(other, want, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_strict_data_movement_keeps_signed_zeros_and_subnormals(dtype):
    def f(x, i):
        picked = x.at[i].get(mode="fill", fill_value=-0.0), jnp.take(x, i, 0), x[i[0]], x[3:5]
        return *picked, jnp.roll(x, 3, 0), jnp.pad(x, 1), x.at[i].set(x[0]), x.at[i].add(x[:3])

    x, i = telling((16, 8), dtype=dtype), np.array([9, 2, 99])
    sharded = put(x, make_mesh("auto"), ("x", "y"))
    for got, want in zip(strict(f)(sharded, i), strict(f)(x, i), strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize("check_vma", [True, False])
@pytest.mark.parametrize("is_strict", [False, True])
def test_inside_and_outside_shard_map(is_strict, check_vma):
    def shard(x, w):
        gradient = jax.grad(lambda w: jnp.tan(x @ w / 100).sum() + jnp.cbrt(x).sum())
        return jnp.tan(x + 1), lax.psum(jnp.cbrt(x).sum(0), "x"), lax.pmean(gradient(w), "x")

    mesh = make_mesh("explicit")
    fuse = jo.fuse(strict=is_strict)
    spread = jax.shard_map(
        mesh=mesh, in_specs=(P("x"), P()), out_specs=(P("x"), P(), P()), check_vma=check_vma
    )
    args = put(X + 0.01, mesh, "x"), put(W, mesh)
    assert jo.explain(spread(shard), strict=is_strict)(*args).regions
    for fused in (fuse(spread(shard)), jax.jit(spread(fuse(shard)))):
        assert our_calls(fused, *args)
        for got, want in zip(fused(*args), jax.jit(spread(shard))(*args), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
