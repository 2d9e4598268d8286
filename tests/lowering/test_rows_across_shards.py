"""Along a sharded axis, row functions keep one device's bits, and send only their totals."""

import functools

import jax
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.primitives.rows_calls import FUNCTIONS
from support.helpers import FULL, assert_same_bits
from support.meshes import KINDS, make_mesh, put, traffic
from support.row_functions import assert_all_same_bits, everything, operands

SPECS = [(None, ("x", "y")), ("x", "y"), ("y", "x")]
QUICK = [
    ("explicit", SPECS[0], ("log_softmax",)),
    ("auto", SPECS[1], ("var",)),
]


@pytest.mark.parametrize(
    ("kind", "spec", "names"),
    [(kind, spec, FUNCTIONS) for kind in KINDS for spec in SPECS] if FULL else QUICK,
)
def test_the_bits_are_one_device_s_and_traffic_does_not_grow_with_the_row(kind, spec, names):
    function, mesh = jax.jit(functools.partial(everything, names=names)), make_mesh(kind)

    def compiled_for(length):
        given = (*operands("f4", 10, length), np.arange(length) % 5 != 2)
        sharded = [put(x, mesh, *spec[-x.ndim :]) for x in given]
        with jax.set_mesh(mesh):
            return given, sharded, function.lower(*sharded).compile()

    given, sharded, compiled = compiled_for(2048)
    assert_all_same_bits(compiled(*sharded), function(*given))
    assert traffic(compiled) == traffic(compiled_for(4096)[2]) != []


@pytest.mark.usefixtures("x64")
def test_several_sharded_axes_views_and_special_values():
    x = operands("f8", 12, 24)[0].reshape(12, 4, 6).transpose(1, 0, 2).copy()
    x[0, 9, 0], x[3, 10, 5], x[:, 11], x[:2, 8] = np.inf, np.nan, -np.inf, -0.0

    def function(x):
        v = jo.view(x)
        return jo.softmax(v.T, (0, 2)), jo.logsumexp(x, (0, 2)), jo.std(v[::-1, :, 2:], (0, 2))

    mesh = make_mesh("explicit")
    got = jax.jit(function)(put(x, mesh, "x", None, "y"))
    jax.tree.map(assert_same_bits, got, jax.jit(function)(x))
    assert got[0].sharding.spec == jax.P("y", None, "x")


def test_under_shard_map_a_row_is_a_shard_s_own():
    x, direction = operands("f4", 12, 10)
    mesh, spec = make_mesh("explicit"), jax.P(("x", "y"))
    function = functools.partial(everything, names=("softmax", "std"))
    mapped = jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec)
    got = jax.jit(mapped)(*(put(a, mesh, *spec) for a in (x, direction)))
    assert_all_same_bits(got, jax.jit(function)(x, direction))
