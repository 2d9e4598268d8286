"""`jax.export` round trips, the committed artifacts, and the persistent compilation cache."""

import json
import re
from unittest import mock

import jax
import numpy as np
import pytest

import jax_ops as jo
from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.native import targets
from support import artifacts
from support.helpers import assert_same_bits, run_python
from support.meshes import KINDS, collectives, make_mesh, put, telling
from support.small_model import W, model


def round_trip(function, operand, vjp_order=0, out_shardings=None, **options):
    jitted = jax.jit(function, out_shardings=out_shardings)
    exporter = jax.export.export(jitted, disabled_checks=jo.export_checks(), **options)
    return jax.export.deserialize(exporter(operand).serialize(vjp_order))


def symbolic(shape):
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)


def gradient_of(function):
    return jax.grad(lambda x: jo.sum(function(x)))


def test_symbolic_shapes_and_gradients():
    exported = round_trip(model, symbolic("rows, 6"), vjp_order=1)
    both = lambda f: jax.jit(lambda x: (f(x), gradient_of(f)(x)))  # noqa: E731
    for rows in (1, 9):
        x = telling((rows, 6))
        for got, wanted in zip(both(exported.call)(x), both(model)(x), strict=True):
            assert_same_bits(got, wanted)


def test_second_derivatives():
    function = lambda x: jo.sin(jo.view(x).T[::2])  # noqa: E731
    exported, x = round_trip(function, symbolic("rows, 6"), vjp_order=2), telling((3, 6))
    curvature = lambda f: jax.jit(gradient_of(gradient_of(f)))(x)  # noqa: E731
    assert_same_bits(curvature(exported.call), curvature(function))


@pytest.mark.parametrize(
    "function",
    [
        jax.vmap(lambda x: jo.add(jo.view(x)[::-1], x[0])),
        jax.vmap(lambda x: jo.sum(jo.as_strided(x, (4, 3), (1, 1)), 1)),
        jax.vmap(lambda x: jo.segment_sum(x, (x > 0).astype(np.int32), 2)),
        jax.vmap(lambda x: jo.matmul(W.T, jo.view(x)[:3])),
        lambda x: jo.matmul(jo.view(x).T, x),
        lambda x: jo.cumsum(x),
        lambda x: jo.mean(jo.view(x).reshape(-1, 2, 3)[..., 1], 0),
    ],
)
def test_a_symbolic_batch(function):
    both, x = lambda x: (function(x), gradient_of(function)(x)), telling((5, 6))
    exported = round_trip(both, symbolic("rows, 6"))
    for got, wanted in zip(exported.call(x), jax.jit(both)(x), strict=True):
        assert_same_bits(got, wanted)


@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
@pytest.mark.parametrize("others", [["cuda"], ["tpu"], ["rocm", "cuda", "tpu"]], ids="+".join)
def test_several_platforms_keep_the_kernels_where_there_are_any(others):
    exported = round_trip(model, symbolic("rows, 6"), platforms=[*others, "cpu"])
    x = telling((7, 6))
    assert_same_bits(exported.call(x), model(x))
    assert ("stablehlo.tanh" in exported.mlir_module()) == ("tpu" in others)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("kind", KINDS)
def test_sharded_exports_need_no_collective(kind):
    mesh, x = make_mesh(kind), telling((8, 6))
    with jax.set_mesh(mesh):
        sharded = put(x, mesh, "x")
        both = lambda x: (model(x), *jax.vjp(model, x)[1](model(x)))  # noqa: E731
        compiled = jax.jit(
            round_trip(both, sharded, 0, sharded.sharding, platforms=["cpu", "cuda"]).call
        )
        compiled = compiled.lower(sharded).compile()
        results = compiled(sharded)
    assert collectives(compiled) == []
    for got, wanted in zip(results, jax.jit(both)(x), strict=True):
        assert_same_bits(got, wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_a_symbolic_shape_that_is_sharded(kind):
    if kind != "auto" and jax.__version_info__ < (0, 12):
        pytest.skip("jax 0.10.2 cannot run this even of jax.numpy")
    mesh, x = make_mesh(kind), telling((8, 6))
    sharded = put(x, mesh, "x")
    with jax.set_mesh(mesh):
        operand = symbolic("4 * rows, 6").update(sharding=sharded.sharding)
        compiled = jax.jit(round_trip(model, operand).call).lower(sharded).compile()
        result = compiled(sharded)
    assert_same_bits(result, model(x))
    assert kind == "auto" or collectives(compiled) == []


def test_export_refuses_our_calls_without_the_checks():
    with pytest.raises(ValueError, match=targets.ELEMENTWISE):
        jax.export.export(jax.jit(model))(telling((2, 6)))


@pytest.mark.parametrize("label", ["inplace", "sum", "cumsum", "segment_sum", "gemm", "map_reduce"])
def test_an_artifact_of_a_later_encoding_is_refused(label):
    later = _native.ENCODING_VERSION + 1
    with mock.patch.object(_native, "ENCODING_VERSION", later):
        exported = round_trip(lambda x: artifacts.every_target(x)[label], artifacts.X)
    with pytest.raises(Exception, match=f"encoded in version {later}, .* upgrade jax_ops"):
        exported.call(artifacts.X).block_until_ready()


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    ("name", "recorded"), artifacts.recorded().items(), ids=artifacts.recorded()
)
def test_committed_artifacts_still_run(name, recorded):
    results = artifacts.run(artifacts.load(name))
    assert results.keys() == recorded.keys()
    for label, got in results.items():
        wanted = np.frombuffer(bytes.fromhex(recorded[label]), got.dtype).reshape(got.shape)
        if name.startswith("codes") and got.dtype in dtypes.INEXACT and got.itemsize >= 4:
            # A release may change a result that is not correctly rounded, within its bound.
            tolerance = 8 * np.finfo(got.dtype).eps
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=label)
        else:
            assert_same_bits(got, wanted, [np.full(got.size, label)])


def test_artifacts_cover_every_code_and_target():
    assert artifacts.unpinned() == [], "Run tools/regenerate.py, and commit what it adds."
    current = artifacts.kernel_pins() | artifacts.dtype_pins()
    pinned = [results for name, results in artifacts.recorded().items() if name.startswith("codes")]
    assert [label for results in pinned for label in results if label not in current] == []
    modules = " ".join(artifacts.load(name).mlir_module() for name in artifacts.recorded())
    assert set(targets.HANDLERS) <= set(re.findall(r"@(jax_ops_\w+)", modules))


CACHED = """
import collections, json, jax
from support import meshes, small_model
events = collections.Counter()
jax.monitoring.register_event_listener(lambda event, **_: events.update([event.split("/")[-1]]))
x = meshes.telling((8, 6))
operands = [x, *(meshes.put(x, meshes.make_mesh(kind), "x") for kind in meshes.KINDS)]
results = [jax.jit(small_model.model)(x).tolist() for x in operands]
print(json.dumps([events["cache_hits"], events["cache_misses"], results]))
"""


def test_a_second_process_hits_the_persistent_cache(tmp_path):
    environment = {
        "JAX_NUM_CPU_DEVICES": "4",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    runs = [run_python("-c", CACHED, PYTHONHASHSEED=seed, **environment) for seed in "12"]
    assert [run.returncode for run in runs] == [0, 0], runs
    (_, misses, first), (hits, later_misses, second) = (json.loads(run.stdout) for run in runs)
    assert misses >= 4
    assert (hits, later_misses) == (misses, 0)
    assert first == second == [model(telling((8, 6))).tolist()] * 4
