"""An exact product over sharded terms has one device's bits, and gathers no operand."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

import jax_ops as jo
from support import hard_products
from support.helpers import FULL, assert_same_bits
from support.meshes import make_mesh, put, traffic

BOTH = ("x", "y")
exactly = functools.partial(jo.fuse, strict=True, exact_products=True)


def assert_on_every_shard(found, wanted):
    for shard in found.addressable_shards:
        assert_same_bits(shard.data, np.asarray(wanted)[shard.index])


# Enough outputs that the shards share them unevenly, and that doubt takes rounds or a second pass.
@pytest.mark.parametrize(
    "dtype", ["float32", "complex64", "bfloat16", "float64"][: 4 if FULL else 1]
)
def test_hard_factors_and_scales(dtype):
    mesh, rng = make_mesh("explicit"), np.random.default_rng(0)
    c = hard_products.draw("special", dtype, (19, 21), rng)

    def multiply(a, b):
        if dtype == "float32":
            return jo.matmul(a, b, exact=True)
        return jo.gemm(a, b, c, alpha=0.3, beta=-2.0, exact=True)

    with jax.enable_x64(dtype == "float64"):
        function = jax.jit(multiply)
        for sort in hard_products.SORTS:
            a, b = hard_products.factors(sort, dtype, (19, 24), (24, 21))
            found = function(put(a, mesh, None, BOTH), put(b, mesh, BOTH))
            assert_on_every_shard(found, function(a, b))


@pytest.mark.slow
def test_devices_with_other_outputs_may_have_no_doubt():
    mesh, shapes = make_mesh("explicit"), ((40, 8), (8, 30))
    a, b = hard_products.factors("cancelling any size", "float32", *shapes)
    a[20:] = 0
    found = jo.matmul(put(a, mesh, "x", "y"), put(b, mesh, "y"), exact=True)
    assert jax.typeof(found).sharding.spec == P("x", None)
    assert_on_every_shard(found, hard_products.expected(a, b))


def _weight_gradient(multiply, x):
    weight = np.linspace(-1, 1, 30, dtype=np.float32).reshape(6, 5)
    return jax.grad(lambda w: jo.sum(jo.square(multiply(x, w))))(weight)


def _convolve(x, weight):
    numbers = ("NWC", "WIO", "NWC")
    return lax.conv_general_dilated(x, weight[None], (2,), "SAME", dimension_numbers=numbers)


GRADIENTS = {
    "matmul": functools.partial(_weight_gradient, functools.partial(jo.matmul, exact=True)),
    "fuse": exactly(functools.partial(_weight_gradient, jnp.matmul)),
    "convolution": exactly(functools.partial(_weight_gradient, _convolve)),
}


@pytest.mark.parametrize(
    ("name", "kind", "spec"),
    [
        ("fuse", "explicit", (None, BOTH)),
        ("fuse", "auto", (None, BOTH)),
        ("fuse", "explicit", BOTH),
        ("matmul", "explicit", BOTH),
        ("convolution", "auto", (BOTH,)),
    ][: 5 if FULL else 1],
)
def test_any_contracted_axis_stays_where_it_is(name, kind, spec):
    mesh, function = make_mesh(kind), jax.jit(GRADIENTS[name])
    rng = np.random.default_rng(0)
    few, many = (rng.standard_normal((n, 2 * n, 6), np.float32) for n in (4, 40))
    with jax.set_mesh(mesh):
        small, large = (function.lower(put(x, mesh, *spec)).compile() for x in (few, many))
        found = large(put(many, mesh, *spec))
    assert traffic(small) == traffic(large) != []
    assert_on_every_shard(found, function(many))
