"""`fusing` and `python -m jax_ops run`: every call in a block or a script."""

import contextlib
import gc
import sys
import threading
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.extend.core import Primitive

import jax_ops as jo
from support.helpers import assert_same_bits, count_compilations, run_python

TINY = np.float32([1e-42, 2e-42, 3e-42, 4e-42])  # XLA flushes these, and strict mode does not.


def doubled(x):
    return x + x


CALLS = {
    "eager": lambda x: doubled(jnp.asarray(x)),
    "lax": lambda x: lax.add(x, x),
    "jit": jax.jit(doubled),
    "our default mode": jo.fuse(doubled),
    "scan": lambda x: lax.scan(lambda c, v: (c, doubled(v)), 0, x)[1],
    "vmap": jax.vmap(doubled),
    "grad": lambda x: jax.grad(lambda y: jnp.sum(x * y) + jnp.sum(y * x))(jnp.ones(4)),
    "grad of jit": lambda x: jax.grad(jax.jit(lambda y: jnp.sum(doubled(x * y))))(jnp.ones(4)),
    "custom rule": lambda x: jax.vmap(lambda v: jax.jvp(jax.nn.relu, [v], [v])[1])(
        doubled(jnp.asarray(x))
    ),
    "remat": lambda x: jax.checkpoint(doubled)(jnp.asarray(x)),
    "searchsorted": lambda x: (x + x)[jnp.searchsorted(x, x)],
    "shard_map": lambda x: jax.shard_map(
        doubled, mesh=jax.sharding.Mesh(jax.devices(), "i"), in_specs=P("i"), out_specs=P("i")
    )(jnp.asarray(x)),
    "pmap": jax.pmap(doubled),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_way_to_call_is_strict_inside_and_not_outside(name):
    assert not np.array_equal(CALLS[name](TINY), TINY + TINY)
    with jo.fusing(strict=True):
        assert_same_bits(CALLS[name](TINY), TINY + TINY)
        with count_compilations() as compiled:
            CALLS[name](TINY)
    assert not compiled or name in ("scan", "grad of jit", "shard_map")  # Those make new functions.
    assert not np.array_equal(CALLS[name](TINY), TINY + TINY)


def test_the_default_mode_fuses_jit_and_leaves_eager_ops_alone():
    x = jnp.linspace(0.1, 1, 50_000)
    ours, xlas = np.asarray(jo.tan(x)), np.asarray(jnp.tan(x))
    assert (ours != xlas).any()
    with jo.fusing():
        assert_same_bits(jax.jit(lambda x: jnp.tan(x))(x), ours)
        assert_same_bits(jnp.tan(x), xlas)


def test_blocks_nest_and_end_with_an_exception():
    with jo.fusing(strict=True), jo.fusing():
        assert jax.jit(doubled)(TINY).all()
    with jo.fusing():
        with contextlib.suppress(KeyError), jo.fusing(strict=True):
            assert lax.add(TINY, TINY).all()
            raise KeyError
        assert not lax.add(TINY, TINY).any()


def test_a_block_may_lie_inside_a_transformation():
    def f(x):
        with jo.fusing(strict=True):
            return jnp.sum(jax.nn.relu(x) * TINY)

    for gradient in (jax.grad(f), jax.jit(jax.grad(f))):
        assert_same_bits(gradient(jnp.float32([1, 1, 0, 1])), TINY * np.float32([1, 1, 0, 1]))


def test_donation_devices_and_shardings():
    mesh = jax.make_mesh((4,), ("i",))
    split = jax.NamedSharding(mesh, P("i"))
    with jax.set_mesh(mesh), jo.fusing(strict=True):
        x = jax.device_put(TINY, P("i"))
        assert doubled(x).sharding == jnp.zeros(4, out_sharding=P("i")).sharding == split
        assert jax.reshard(x, P()).sharding.is_fully_replicated
        whole = jax.jit(doubled, in_shardings=split, out_shardings=P())(x)
        assert whole.sharding.is_fully_replicated
        assert_same_bits(whole, TINY + TINY)
    with jo.fusing(strict=True):
        x = jax.device_put(TINY, jax.devices()[2]) + 0
        result = jax.jit(doubled, donate_argnums=0)(x)
        assert x.is_deleted()
        assert result.device == jnp.ones(3, device=jax.devices()[2]).device == jax.devices()[2]


def test_each_call_keeps_its_own_options():
    with jo.fusing(strict=True):
        for donated in [(), 0, (), 0]:
            x = jnp.asarray(TINY) + 0
            assert_same_bits(jax.jit(doubled, donate_argnums=donated)(x), TINY + TINY)
            assert x.is_deleted() == (donated == 0)
        with pytest.raises(jax.errors.JaxRuntimeError, match="no_such_option"):
            jax.jit(doubled, compiler_options={"no_such_option": 1})(TINY)
        with jax.debug_nans(), pytest.raises(FloatingPointError, match="log"):
            jax.jit(lambda x: jnp.log(x - 1) + 1)(TINY)


def test_a_mesh_may_be_set_inside_from_python_3_12():
    mesh = jax.make_mesh((4,), ("i",))
    with jo.fusing(strict=True):
        if sys.version_info < (3, 12):
            with pytest.raises(ValueError, match="set_mesh"):
                jax.set_mesh(mesh)
            return
        with pytest.raises(ValueError, match="Expected mesh"):
            jax.set_mesh("no mesh")
        with jax.set_mesh(mesh):
            assert jax.sharding.get_mesh() == mesh
            assert_same_bits(doubled(jax.device_put(TINY, P("i"))), TINY + TINY)
    assert "jax_ops.fusing" not in map(sys.monitoring.get_tool, range(6))


def test_callbacks_refs_keys_and_primitives_that_need_values():
    eager_only = Primitive("eager_only")
    eager_only.def_impl(lambda x: x + x if float(x[0]) > 0 else x)
    with jo.fusing(strict=True):
        assert_same_bits(eager_only.bind(jnp.asarray(TINY)), TINY + TINY)
        assert_same_bits(jax.pure_callback(np.flip, jax.typeof(TINY), TINY), TINY[::-1])
        ref = jax.new_ref(jnp.asarray(TINY))
        ref[...] = doubled(ref[...])
        assert_same_bits(ref[...], TINY + TINY)
        with pytest.raises(TypeError, match=r"jax_ops\.fusing: .* jax\.Ref"):
            jax.jit(lambda ref: ref[...] + 1)(ref)
        normal = jax.random.normal(jax.random.key(0), (100,))
    assert_same_bits(
        normal, jo.fuse(lambda: jax.random.normal(jax.random.key(0), (100,)), strict=True)()
    )
    with jo.fusing():
        assert jax.jit(lambda ref: ref[...] + 1)(ref)[0] == 1


def test_constants_of_a_jit_are_caught_from_python_3_12():
    def f(x):
        with contextlib.suppress(KeyError), jax.ensure_compile_time_eval():
            raise KeyError
        with jax.ensure_compile_time_eval():
            table = np.asarray(jnp.add(TINY, TINY)), np.asarray(lax.add(TINY, TINY))
            y = x + x
        return y, *table

    with jo.fusing(strict=True):
        traced, *constants = jax.jit(f)(TINY)
    assert_same_bits(traced, TINY + TINY)
    for constant in constants:
        assert_same_bits(constant, TINY + TINY if sys.version_info >= (3, 12) else 0 * TINY)
    assert not lax.add(TINY, TINY).any()


def test_what_escapes():
    found = []
    with jo.fusing(strict=True):
        thread = threading.Thread(target=lambda: found.append(lax.add(TINY, TINY)))
        thread.start()
        thread.join()
        found.append(jax.jit(doubled).lower(TINY).compile()(TINY))
    assert not np.any(found)


def test_it_keeps_no_program_alive():
    weight = jnp.ones(3)
    f, watcher = jax.jit(lambda x, weight=weight: x * weight), weakref.ref(weight)
    with jo.fusing(strict=True):
        f(1.0)
    del f, weight
    jax.clear_caches()
    gc.collect()
    assert watcher() is None


SCRIPT = """
import sys, threading
import numpy as np, jax.numpy as jnp
import beside

def show():
    print(bool(np.asarray(jnp.float32(1e-42) + jnp.float32(1e-42))))

if __name__ == "__main__":
    print(sys.argv[1:], beside.NAME)
    show()
    thread = threading.Thread(target=show)
    thread.start()
    thread.join()
    sys.exit(7)
"""


@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_run_passes_on_the_arguments_and_the_exit_status(options, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "beside.py").write_text("NAME = 'found'")
    process = run_python(
        "-m",
        "jax_ops",
        "run",
        *options,
        tmp_path / "script.py",
        "--strict",
        "-h",
        PYTHONSAFEPATH="",
    )
    assert process.returncode == 7, process.stderr
    assert process.stdout.splitlines() == ["['--strict', '-h'] found", *[str(bool(options))] * 2]
