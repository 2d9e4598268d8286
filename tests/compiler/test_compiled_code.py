"""Where compiled code is used, how long it lives, and what happens without it."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_ops as jo
from jax_ops.checks.bench.programs import GROUPS
from jax_ops.compiler import machine
from jax_ops.fusion.compiled import segments, translation
from support.compiling import by_engine, compiled, lowered
from support.helpers import FULL, assert_same_bits, run_python

X = np.random.default_rng(0).normal(size=(300, 200)).astype(np.float32)


def damped(x):
    return lax.fori_loop(0, 9, lambda _, y: jax.nn.softmax(jnp.sin(y) - y.mean()), x)


def test_a_softmax_stores_nothing_between_its_passes():
    program = lowered(jax.nn.softmax, X).compile()
    assert program.memory_analysis().temp_size_in_bytes < X.nbytes / 100
    (region,) = jo.explain(jax.nn.softmax, strict=True)(X).regions
    assert region.note.startswith("compiled")
    assert region.primitives["exp"] == 1


def test_an_update_in_a_loop_takes_no_second_array():
    def function(x):
        return lax.fori_loop(1, len(x), lambda i, y: y.at[i].add(jnp.sin(y[i - 1])), x)

    program = lowered(function, X).compile()
    assert program.memory_analysis().temp_size_in_bytes < X.nbytes / 10
    x = jnp.asarray(X)
    assert_same_bits(program(x), by_engine(function, X))
    assert_same_bits(x, X)


def test_an_array_that_is_passed_twice_is_not_overwritten():
    def function(x, y):
        return lax.fori_loop(0, len(x), lambda i, z: z.at[i].set(y[-1 - i] * 2), x)

    def twice(x):
        y = x + 1
        return jo.fuse(function, strict=True)(y, y)

    assert "@jax_ops_compiled(" in jax.jit(twice).lower(X).as_text()
    assert_same_bits(jax.jit(twice)(X), (X + 1)[::-1] * 2)


def test_a_loop_with_a_callback_has_a_compiled_body():
    def function(x):
        return lax.fori_loop(0, 2, lambda _, y: jax.pure_callback(np.flip, y, damped(y)), x)

    text = lowered(function, X).as_text()
    assert (text.count("stablehlo.while"), text.count("@jax_ops_compiled(")) == (1, 1)


def test_a_body_past_the_limit_is_cut_into_several_calls():
    def function(x):
        def step(_, y):
            for _ in range(30):
                y = y * y[::-1] - 0.5
            return y

        return lax.fori_loop(0, 5, step, x)

    x = X[0, :8] / 4
    with (
        mock.patch.object(translation, "MOST_WEIGHT", 200),
        mock.patch.object(segments, "MOST_WEIGHT", 200),
    ):
        program = lowered(function, x)
    assert program.as_text().count("@jax_ops_compiled(") >= 3
    assert_same_bits(program.compile()(x), compiled(function, x))


def test_a_long_chain_needs_no_deep_recursion():
    def function(x):
        for _ in range(600):
            x = 0.5 * x + 1
        return x

    assert_same_bits(compiled(function, X), by_engine(function, X))


def test_it_runs_on_each_shard():
    mesh = jax.make_mesh((4,), ("rows",), axis_types=(jax.sharding.AxisType.Auto,))
    spec = jax.P("rows")
    sharded = jax.shard_map(damped, mesh=mesh, in_specs=spec, out_specs=spec)
    want = np.concatenate([compiled(damped, part) for part in np.split(X, 4)])
    assert_same_bits(compiled(sharded, jax.device_put(X, jax.NamedSharding(mesh, spec))), want)


def test_subnormals_are_kept_and_the_mode_is_restored():
    def function(x):
        return lax.fori_loop(0, 5, lambda _, y: y / 2, x)

    tiny = np.full(50_000, 2.0**-126, np.float32)
    ours, xlas = jax.jit(lambda x: (y := jo.fuse(function, strict=True)(x), y * 1.5))(tiny)
    assert_same_bits(ours, tiny / 32)
    assert not np.asarray(xlas).any()


def test_many_threads_compile_and_run_it():
    want = by_engine(damped, X)
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: lowered(damped, X).compile()(X), range(8)):
            assert_same_bits(got, want)


def test_an_export_holds_no_compiled_code():
    function = jax.jit(jo.fuse(damped, strict=True))
    want = function(X)
    exported = jax.export.export(function, disabled_checks=jo.export_checks())(X)
    assert "jax_ops_compiled" not in exported.mlir_module()
    assert_same_bits(exported.call(X), want)


_CACHED = """
import jax, jax.numpy as jnp, jax_ops as jo
hits = []
jax.monitoring.register_event_listener(lambda name, **_: hits.append(name.endswith("cache_hits")))
f = jo.fuse(lambda x: jax.lax.fori_loop(0, 9, lambda _, y: jnp.cos(y), x), strict=True)
print(f(0.5), any(hits))
"""


@pytest.mark.slow
def test_the_persistent_cache_finds_the_code_again(tmp_path):
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    first, second = (run_python("-c", _CACHED, **settings).stdout.split() for _ in range(2))
    assert (first[1], second) == ("False", [first[0], "True"])


def test_code_lives_as_long_as_its_program_and_no_longer():
    def loaded():
        jax.clear_caches()
        gc.collect()
        machine.free_unused_code()
        return set(machine._engines)

    before = loaded()
    program = lowered(lambda x: damped(x) + 0.125, X).compile()
    (name,) = loaded() - before
    want, pending = np.array(program(X)), program(X)
    del program
    loaded()
    assert_same_bits(pending, want)
    deadline = time.monotonic() + 30  # XLA's thread lets go of it a moment after the result is in.
    while name in loaded():
        assert time.monotonic() < deadline


def test_a_failed_compilation_warns_and_runs_on_the_engine():
    with (
        mock.patch.object(machine, "load", side_effect=MemoryError),
        pytest.warns(RuntimeWarning, match="could not compile"),
    ):
        program = lowered(damped, X)
    assert "jax_ops_compiled" not in program.as_text()
    assert_same_bits(program.compile()(X), compiled(damped, X))


def test_code_of_another_process_is_a_clear_error():
    lowered(damped, X)  # It registers the target.
    call = jax.ffi.ffi_call(machine.TARGET, jax.ShapeDtypeStruct((), np.float32))
    with pytest.raises(Exception, match="lowered by another process"):
        call(code="0" * 64)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "build", GROUPS["ordinary programs"][: None if FULL else 9], ids=lambda x: x.__name__
)
def test_an_ordinary_program_runs_strictly_and_has_the_values_of_jit(build, x64):
    function, args = build()
    program = lowered(function, *args)
    assert "stablehlo.while" not in program.as_text()
    got, want = (jax.tree.leaves(run(*args)) for run in (program.compile(), jax.jit(function)))
    # A first step of Adam takes only the sign of each gradient, so the loss stands for a network.
    for ours, theirs in zip(got, want, strict=True) if len(got) < 9 else [(got[-1], want[-1])]:
        tolerance = 1e-9 if ours.dtype == np.float64 else 1e-3
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())
