"""On several devices, local work stays local, and every result has the bits of one device."""

import contextlib
import functools
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from jax_ops.lowering.partition import Devices
from jax_ops.ops import OPS
from jax_ops.primitives.cumsum import CUMSUM
from jax_ops.primitives.reduce import SUM
from support.helpers import FULL, assert_same_bits, child_environment, holding_fixed
from support.meshes import KINDS, collectives, make_mesh, put, telling

each_kind = pytest.mark.parametrize("kind", KINDS)

X, W, ROW = telling((8, 6, 4)), telling((4, 5), 1), telling((4,), 2)
IDS = np.array([2, 0, -1, 2], np.int32)


def windows(x):
    return jo.sum(jo.as_strided(x, (2, 3), (1, 1)), 0)


# With X split along its first two axes, none of these needs another device's elements.
LOCAL = {
    "unary": jo.tanh,
    "scalar": lambda x: jo.pow(1.5, x),
    "between scalars": lambda x: jo.fma(2.0, x, 0.5),
    "row": lambda x: jo.multiply(x, ROW),
    "column": lambda x: jo.add(jo.view(x)[..., :1], jo.view(ROW)[::-1]),
    "view": lambda x: jo.sin(jo.view(x)[..., None, ::-2].transpose(3, 1, 2, 0)),
    "broadcast": lambda x: jo.exp(jo.view(x)[:, :, 1].broadcast_to((3, 8, 6))),
    "reshape": lambda x: jo.exp(jo.view(x).T.reshape(2, 2, 6, 8)),
    "inplace": lambda x: jo.add(x, ROW, inplace=0),
    "sum": lambda x: jo.sum(x, 2),
    "mean": lambda x: jo.mean(jo.view(x).T[1:], 0, keepdims=True),
    "max": lambda x: jo.max(x, -1),
    "min": lambda x: jo.min(jo.view(x).T, 0),
    "cumsum": lambda x: jo.cumsum(jo.view(x).T, 0),
    "softmax": lambda x: jo.softmax(x, where=IDS != 0),
    "var": lambda x: jo.var(jo.view(x).T, 0, ddof=1),
    "segment_sum": lambda x: jo.segment_sum(jo.view(x).T, IDS, 3),
    "matmul": lambda x: jo.matmul(x, W),
    "matvec": lambda x: jo.matmul(x, ROW),
    "batched matmul": lambda x: jo.matmul(x, telling((8, 4, 3), 3)),
    "batched right side": lambda x: jo.matmul(W.T, jo.view(x).reshape(8, 6, 4, 1)),
    "batched right side of gemm": lambda x: jo.gemm(W[:2, :2], x.reshape(8, 6, 2, 2), W[0, :2]),
    "gemm": lambda x: jo.gemm(x, jo.view(W)[:, ::-1], W[0], alpha=0.3),
    "exact matmul": lambda x: jo.matmul(x, W, exact=True),
    "fused": jo.fuse(lambda x: jnp.sum(jnp.tan(x[..., ::-1] * ROW) * x, 2), strict=True),
    "fused from a row": jo.fuse(lambda x: jnp.sum(ROW - x, 2), strict=True),
    "mapped unary": jax.vmap(jo.tan, 1),
    "mapped sum": jax.vmap(jax.vmap(jo.sum)),
    "mapped cumsum": jax.vmap(jax.vmap(jo.cumsum), 1),
    "mapped windows": jax.vmap(jax.vmap(windows)),
    "mapped segment_sum": jax.vmap(jax.vmap(lambda x: jo.segment_sum(x, IDS, 3))),
    "mapped addend": jax.vmap(jax.vmap(lambda x: jo.gemm(W[:1], W.T, x, beta=0.3))),
    "mapped vectors": jax.vmap(jax.vmap(lambda x: jo.matmul(jo.view(W).T, x))),
}

ACROSS = {
    "sum": jo.sum,
    "mean": lambda x: jo.mean(x, (0, 2)),
    "max": lambda x: jo.max(x, 1),
    "cumsum": lambda x: jo.cumsum(x, 0),
    "flat cumsum": jo.cumsum,
    "standardize": lambda x: jo.standardize(x, (0, 1)),
    "segment_sum": lambda x: jo.segment_sum(x, np.arange(48).reshape(8, 6) % 5, 4),
    "matmul": lambda x: jo.matmul(jo.view(x).transpose(0, 2, 1), telling((6, 3))),
    "exact matmul": lambda x: jo.matmul(jo.view(x).transpose(0, 2, 1), x, exact=True),
    "slice": lambda x: jo.negative(jo.view(x)[6:2:-2, 3]),
    "windows": lambda x: jo.contiguous(jo.as_strided(x, (5, 7), (30, 9))),
}


def with_gradient(function):
    def both(x):
        value, pullback = jax.vjp(function, x)
        return value, *pullback(value)

    return both


@functools.cache
def on_one_device(function):
    return jax.jit(with_gradient(function))(X)


def assert_all_same_bits(got, wanted):
    for own, want in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert_same_bits(own, want)


def shard_size(x):
    return x.addressable_shards[0].data.size


def on_kinds(names, count):
    """Each name on every kind of mesh; in a quick run, on `count` kinds, taken in turn."""
    kinds = list(KINDS)
    turns = range(len(kinds) if FULL else count)
    cases = [(kinds[(i + turn) % 3], name) for i, name in enumerate(names) for turn in turns]
    return pytest.mark.parametrize(("kind", "name"), cases)


@pytest.mark.sampled(3)
@on_kinds(LOCAL, 2)
def test_local_work_keeps_its_sharding_and_needs_no_collective(kind, name):
    x = put(X, make_mesh(kind), "x", "y")
    traced = jax.jit(with_gradient(LOCAL[name])).trace(x)
    compiled = traced.lower().compile()
    assert collectives(compiled) == []
    results = compiled(x)
    assert [shard_size(y) for y in results] == [y.size // 4 for y in results]
    assert_all_same_bits(results, on_one_device(LOCAL[name]))
    assert "@jax_ops_" in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_a_scalar_that_comes_first_is_not_broadcast_to_be_split():
    x = put(X, make_mesh("auto"), "x", "y")
    compiled = jax.jit(LOCAL["between scalars"]).lower(x).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < x.nbytes // 4


@on_kinds(ACROSS, 1)
def test_work_across_shards_gives_the_bits_of_one_device(kind, name):
    mesh = make_mesh(kind, (2, 2) if kind == "mixed" else (1, 4))
    x = put(X, mesh, *(["x", "y"] if kind == "mixed" else ["y"]))
    assert_all_same_bits(jax.jit(with_gradient(ACROSS[name]))(x), on_one_device(ACROSS[name]))


@each_kind
def test_a_sum_over_a_sharded_axis_is_exact(kind):
    terms = np.float32([2.0**100, 1e-45, -(2.0**100), 1, 2.0**-24, 3, -3, 0])
    total = jo.sum(put(terms, make_mesh(kind), ("x", "y")))
    assert total == np.nextafter(np.float32(1), np.float32(2))


@each_kind
def test_every_op_and_its_gradient(kind):
    mesh = make_mesh(kind)
    ops = [op for op in OPS.values() if op.kernel]
    ops = ops if FULL else ops[list(KINDS).index(kind) :: 9]
    chosen = [dtypes.FLOAT32 if dtypes.FLOAT32 in op.dtypes else op.dtypes[0] for op in ops]
    given = [samples.typical_operands(op, t, 16) for op, t in zip(ops, chosen, strict=True)]
    given = jax.tree.map(lambda x: x.reshape(4, 4), given)

    def run(op, operands):
        value, pullback = jax.vjp(holding_fixed(op, op.function), *operands)
        gradients = pullback(value) if value.dtype in dtypes.INEXACT else ()
        return value, [g for g in gradients if g.dtype != jax.dtypes.float0]

    everything = jax.jit(lambda given: list(map(run, ops, given)))
    sharded = jax.tree.map(lambda x: put(x, mesh, "x", "y"), given)
    compiled = everything.lower(sharded).compile()
    assert collectives(compiled) == []
    assert_all_same_bits(compiled(sharded), everything(given))


@pytest.mark.parametrize("kind", ["auto", "explicit"])
@pytest.mark.parametrize("manual", [("x", "y"), ("x",)], ids=["whole", "partial"])
@pytest.mark.parametrize("check_vma", [True, False] if FULL else [True])
def test_shard_map(kind, manual, check_vma):
    def function(x):
        rows = jo.segment_sum(jo.view(jo.cumsum(jo.multiply(x, ROW), 2)).T, IDS, 4)
        product = jo.gemm(jo.view(rows).T[..., ::-1], W, W[0])
        return jo.sum(jax.vmap(jax.vmap(windows))(jo.tanh(product)), 2)

    mesh = make_mesh(kind)
    options = {"in_specs": P(*manual), "out_specs": P(*manual), "check_vma": check_vma}
    with jax.set_mesh(mesh):
        mapped = jax.shard_map(function, axis_names=set(manual), **options)
        x = put(X, mesh, "x", "y")
        compiled = jax.jit(with_gradient(mapped)).lower(x).compile()
        results = compiled(x)
        stock = jax.jit(jax.shard_map(jnp.exp, axis_names=set(manual), **options)).lower(x)
    if not collectives(stock.compile()):  # jax 0.10.2 gathers explicit axes around a partial one.
        assert collectives(compiled) == []
    assert_all_same_bits(results, jax.jit(with_gradient(function))(X))


@each_kind
def test_eager_calls_and_second_derivatives(kind):
    def loss(w, x):
        return jo.mean(jo.tanh(jo.matmul(jo.view(x)[1:, ::2], jo.view(w)[::-1, 1:])))

    curvature = jax.grad(lambda w, x: jo.sum(jo.square(jax.grad(loss)(w, x))))
    mesh = make_mesh(kind)
    x = put(X, mesh, "x", "y")
    with jax.set_mesh(mesh):
        got = jo.sum(jo.exp(x), 2), jax.jit(curvature)(W, x)
    assert shard_size(got[0]) == 12
    assert_all_same_bits(got, (jo.sum(jo.exp(X), 2), jax.jit(curvature)(W, X)))


@each_kind
@pytest.mark.parametrize("donate", [(), (0,)])
def test_inplace(kind, donate):
    x = put(X, make_mesh(kind), "x", "y")
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    y = jax.jit(lambda x: jo.subtract(ROW, x, inplace=1), donate_argnums=donate)(x)
    assert_same_bits(y, jo.subtract(ROW, X))
    if not donate:
        assert_same_bits(x, X)
    elif kind == "explicit":
        assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == addresses


@pytest.mark.parametrize(
    "use",
    [
        lambda m, x: m.add(ROW, x),
        lambda m, x: m.add(m.sum(x, 1, keepdims=True), m.sum(x, 0)),
        lambda m, x: m.exp(m.view(x)[::-2, 2:].T),
        lambda m, x: m.exp(m.view(x).reshape(4, 2, 6, 4)),
        lambda m, x: m.exp(m.view(x).T.reshape(2, 2, 6, 8)),
        lambda m, x: m.add(m.view(x)[:, None], np.ones((3, 1, 2, 1, 1))),
        lambda m, x: m.sum(m.view(x).T, 1, keepdims=True),
        lambda m, x: m.cumsum(m.view(x).T, 0),
        lambda m, x: m.matmul(x, W),
        lambda m, x: m.matmul(W.T, m.view(x).transpose(0, 2, 1)),
    ],
)
def test_explicit_shardings_are_those_of_jax_numpy(use):
    class Numpy:
        view = staticmethod(lambda x: x)

        def __getattr__(self, name):
            return getattr(jnp, name)

    mesh = make_mesh("explicit")
    with jax.set_mesh(mesh):
        x = put(X, mesh, "x", "y")
        got = jax.eval_shape(functools.partial(use, jo), x)
        assert got.sharding.spec == jax.eval_shape(functools.partial(use, Numpy()), x).sharding.spec


def test_explicit_axes_split_columns_and_mapped_ids_with_no_temporary():
    mesh = make_mesh("explicit")
    a, b, bias = telling((64, 32)), telling((32, 128), 1), telling((128,), 2)
    operands = put(a, mesh, "x"), put(b, mesh, None, "y"), put(bias, mesh, "y")
    for function in (jo.gemm, lambda a, b, bias: jo.add(jo.view(a)[:, :1], bias)):
        compiled = jax.jit(function).lower(*operands).compile()
        assert collectives(compiled) == []
        assert compiled.memory_analysis().temp_size_in_bytes < 256
        assert_same_bits(compiled(*operands), function(a, b, bias))

    ids = telling((8, 6), 3, np.int32)
    mapped = lambda x, ids: with_gradient(  # noqa: E731
        lambda x: jax.vmap(lambda x, ids: jo.segment_sum(x, ids, 3))(x, ids)
    )(x)
    operands = put(X, mesh, "x", None, "y"), put(ids, mesh, "x")
    compiled = jax.jit(mapped).lower(*operands).compile()
    assert collectives(compiled) == []
    assert_all_same_bits(compiled(*operands), mapped(X, ids))


def test_a_row_sharded_matmul_does_not_copy_its_weight():
    a, b = put(telling((64, 32)), make_mesh("auto"), ("x", "y")), telling((32, 128))
    assert jax.jit(jo.matmul).lower(a, b).compile().memory_analysis().temp_size_in_bytes < 256


def test_the_scratch_of_a_gpu_stays_whole_when_its_call_is_cut():
    mesh, f32 = make_mesh("auto"), dtypes.FLOAT32
    x = put(np.zeros((8, 4096), f32), mesh, ("x", "y"))

    def on_gpu(kind, params, x):
        return kind.on_devices([jo.view(x)], params | {"dtype": f32}, Devices(4, mesh), [f32], True)

    for kind, params, size in [
        (SUM, {"axes": (1,)}, 8 * 4096),
        (CUMSUM, {"axis": 1}, 8 * (4096 // 15) * 4),
    ]:
        compiled = jax.jit(functools.partial(on_gpu, kind, params)).lower(x).compile()
        assert collectives(compiled) == []
        assert re.search(rf"\(f32\[[1,]*2[],].* u8\[{size}\].* custom-call", compiled.as_text())


def test_a_weight_that_is_reduced_gets_an_unreduced_gradient():
    mesh = make_mesh("explicit")
    gradient = jax.jit(jax.grad(lambda w, x: jo.sum(jo.multiply(jo.matmul(x, w), 2.0))))
    x = np.float32(np.arange(32).reshape(8, 4))
    with jax.set_mesh(mesh):
        partial_sums = gradient(jax.device_put(W, P(reduced={"x"})), put(x, mesh, "x"))
        got = jax.reshard(partial_sums, P())
    assert_same_bits(got, gradient(W, x))


def test_uneven_shards_need_no_collective():
    mesh = make_mesh("auto")

    def function(x, constrain):
        return constrain(jo.sum(jo.matmul(jo.exp(constrain(x)), W), 1))

    by_rows = jax.NamedSharding(mesh, P(("x", "y")))
    constrain = lambda x: jax.lax.with_sharding_constraint(x, by_rows)  # noqa: E731
    x = telling((7, 4))
    compiled = jax.jit(lambda x: function(x, constrain)).lower(put(x, mesh)).compile()
    assert collectives(compiled) == [
        "all-gather"
    ]  # Of the result, which `jit` cannot leave uneven.
    assert_same_bits(compiled(put(x, mesh)), function(x, lambda x: x))


def test_the_highest_rank_is_gathered_rather_than_refused():
    x = telling((4, *[1] * 30, 2))
    sharded = put(x, make_mesh("auto"), "x")
    for function in (jo.exp, lambda x: jo.sum(x, -1), lambda x: jo.matmul(x, W[:2])):
        assert_same_bits(function(sharded), function(x))


def test_explicit_shardings_that_have_no_meaning_are_refused():
    mesh = make_mesh("explicit")
    square = telling((4, 4))
    for other in (P("y"), P(None, "x")):
        with pytest.raises(ValueError, match=r"jax_ops.add: shardings .* conflict"):
            jo.add(put(square, mesh, "x"), put(square, mesh, *other))
    with jax.set_mesh(mesh):
        halves = put(square, mesh, None, "x"), put(square, mesh, "x")
        partial_sums = jnp.dot(*halves, out_sharding=P(unreduced={"x"}))
        for name in ("exp", "sum"):
            with pytest.raises(ValueError, match=f"jax_ops.{name}: .* is unreduced"):
                getattr(jo, name)(partial_sums)


@each_kind
@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
def test_the_reference_takes_the_same_shardings(kind):
    x = put(X, make_mesh(kind), "x", "y")
    everything = jax.jit(lambda x: [with_gradient(f)(x) for f in ACROSS.values()])
    assert (
        "custom_call @jax_ops"
        not in everything.trace(x).lower(lowering_platforms=("tpu",)).as_text()
    )


def test_four_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, str(Path(__file__).with_name("distributed_worker.py")), address]
    with contextlib.ExitStack() as stack:
        workers = []
        for rank in "0123":
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            options["env"] = child_environment()
            workers.append(stack.enter_context(subprocess.Popen([*command, rank], **options)))
            stack.callback(workers[-1].kill)
        for worker in workers:
            output, _ = worker.communicate(timeout=300)
            assert worker.returncode == 0, output
            assert "same bits across 4 processes" in output


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64])
@pytest.mark.parametrize("index", [0, 1])
def test_a_lone_element_of_a_sharded_axis_keeps_its_bits(index, dtype):
    x = np.array([jnp.finfo(dtype).smallest_subnormal, -0.0, 1, 2], dtype)
    sharded = put(x, make_mesh("auto"), ("x", "y"))
    negated = jax.jit(lambda x: jo.negative(jo.view(x)[index : index + 1]))(sharded)
    assert_same_bits(negated, -x[index : index + 1])
    assert_same_bits(jo.fuse(lambda x, i: x[i], strict=True)(sharded, index), x[index])
