"""XLA's real GPU compiler accepts our programs, and gives them safe buffers. Nothing is run.

These tests need JAX's CUDA plugin but no device, so pytest collects them only by name:
`.ci/deviceless` installs the plugin and runs them.
"""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import topologies

import jax_ops as jo
from jax_ops.core import dtypes
from jax_ops.lowering import calls as our_calls
from jax_ops.native import targets
from jax_ops.ops import OPS
from support.across import OVER_ROWS, assert_follows_the_shard
from support.helpers import FULL, holding_fixed
from support.meshes import KINDS, collectives, traffic

strict = functools.partial(jo.fuse, strict=True)

N = 256
IDS = np.arange(N, dtype=np.int32) * 7 % N


@functools.cache
def h100s(count):
    config = Path(__file__).with_name("h100.txtpb").read_text()
    shape = f"1x1x{count}"
    return topologies.get_topology_desc(
        "h100", "cuda", target_config=config, topology=shape
    ).devices


def on_one(shape, dtype=np.float32):
    sharding = jax.NamedSharding(jax.sharding.Mesh(h100s(1), "x"), P())
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def mesh_of_four(kind):
    return jax.sharding.Mesh(np.reshape(h100s(4), (2, 2)), ("x", "y"), axis_types=KINDS[kind])


def on_four(mesh, shape, *spec):
    return jax.ShapeDtypeStruct(shape, np.float32, sharding=jax.NamedSharding(mesh, P(*spec)))


def compile_for_gpu(function, *operands, donate=()):
    """The compiled program, once it is checked for what every program must satisfy."""
    compiled = jax.jit(function, donate_argnums=donate).lower(*operands).compile()
    assert calls_in(compiled), "it has no call of ours"
    assert not writes_into_an_update(compiled)
    assert "output_to_operand_aliasing" not in fusions_with_calls(compiled)
    for call in calls_in(compiled):
        assert all(map(is_row_major, call.layouts)), call
    return compiled


@dataclass
class Call:
    target: str
    shape: tuple[int, ...]  # Of its first result.
    layouts: list[str]  # Of its results and of the instructions that feed it, minor axis first.
    is_aliased: bool


def calls_in(compiled):
    text = compiled.as_text()
    types = dict(re.findall(r"(%\S+) = (\S+) ", text))
    pattern = r' = (.*?) custom-call\((.*?)\), custom_call_target="(jax_ops_\w+)"(.*)'
    calls = []
    for results, operands, target, rest in re.findall(pattern, text):
        buffers = " ".join([results, *(types[name] for name in re.findall(r"%[\w.-]+", operands))])
        shape = tuple(map(int, re.findall(r"\d+", re.search(r"\[(.*?)\]", results)[1])))
        layouts = re.findall(r"\]\{([\d,]*)", buffers)
        calls.append(Call(target, shape, layouts, "output_to_operand_aliasing" in rest))
    return calls


def is_row_major(layout):
    order = [int(axis) for axis in layout.split(",") if axis]
    return order == sorted(order, reverse=True)


def fusions_with_calls(compiled):
    fusions = re.findall(r"^%\S*fusion.*?^}", compiled.as_text(), re.S | re.M)
    return "".join(body for body in fusions if 'custom_call_target="jax_ops_' in body)


def writes_into_an_update(compiled):
    """Whether XLA has fused a call of ours with an update, whose buffer the call then writes."""
    return "dynamic-update-slice(" in fusions_with_calls(compiled)


def copies(compiled):
    """Those of whole matrices; a loop may copy its counter."""
    return re.findall(r" = \w+\[\d+,.*?\]\S* (?:copy|transpose)\(", compiled.as_text())


def with_gradient(function):
    def both(x):
        value, pullback = jax.vjp(function, x)
        return value, *pullback(value)

    return both


def each_matrix(op):
    def step(i, x):
        return lax.dynamic_update_index_in_dim(x, op(x[i]), i, 0)

    return lambda x: lax.fori_loop(0, x.shape[0], step, x)


def as_matrix(row):
    return jo.contiguous(jo.view(row).broadcast_to((N, N)))


# Each kind of call, as a function from an N by N matrix to another; and the target that it reaches.
CALLS = {
    "elementwise": (lambda a: jo.atan2(jo.tan(a), 2.0), targets.ELEMENTWISE),
    "view": (lambda a: jo.exp(jo.view(a).T[::-1]), targets.ELEMENTWISE),
    "reduce": (lambda a: jo.sum(jo.view(a)[..., None].broadcast_to((N, N, 3)), 2), targets.REDUCE),
    "max": (lambda a: as_matrix(jo.max(a, 0)), targets.REDUCE),
    "map-reduce": (
        strict(lambda a: jnp.tan(a[..., None, None] - a[:4, :8]).sum((2, 3))),
        targets.MAP_REDUCE,
    ),
    "cumsum": (lambda a: jo.cumsum(a, 1), targets.CUMSUM),
    "softmax": (lambda a: jo.softmax(a, 0, where=IDS > 2), targets.ROWS),
    "segment_sum": (lambda a: jo.segment_sum(a, IDS, N), targets.SEGMENT_SUM),
    "matmul": (lambda a: jo.matmul(a, a), targets.PRODUCT),
    "gemm": (lambda a: jo.gemm(a, jo.view(a).T, a[0], alpha=0.5), targets.PRODUCT),
    "long": (lambda a: a * jo.matmul(a.ravel(), a.ravel()), targets.LONG_PRODUCT),
    "nest": (strict(jax.nn.softmax), targets.NEST),
    "exact": (lambda a: jo.matmul(a, a, exact=True), targets.EXACT_PRODUCT),
    "fuse": (jo.fuse(lambda a: jo.tan(a * 2 + 1) * a), targets.ELEMENTWISE),
    "strict": (strict(lambda a: jax.nn.softmax(a @ a.T)), targets.PRODUCT),
}

# Each updates a donated buffer with the result of a call that reads that buffer.
UPDATES = {
    "stencil": (strict(lambda v: v.at[1:-1].set((v[:-2] + v[2:]) * 0.5)), (4098,)),
    "shift": (lambda v: v.at[4096:].set(jo.tan(v[:-4096])), (1 << 20,)),
    "matmul": (each_matrix(lambda a: jo.matmul(a, a)), (4, N, N)),
    "cumsum": (each_matrix(lambda a: jo.cumsum(a, 1)), (4, N, N)),
    "transposed": (each_matrix(lambda a: jo.exp(jo.view(a).T)), (4, N, N)),
}

# Of an 8 by 6 by N array that is split along its first two axes, these need no other shard.
LOCAL = {
    "elementwise": lambda x: jo.pow(1.5, jo.tanh(x)),
    "view": lambda x: jo.sin(jo.view(x)[..., ::-2].transpose(2, 1, 0)),
    "sum": lambda x: jo.sum(x, 2),
    "max": lambda x: jo.max(x, 2),
    "cumsum": lambda x: jo.cumsum(x, 2),
    "segment_sum": lambda x: jo.segment_sum(jo.view(x).T, IDS, 16),
    "matmul": lambda x: jo.matmul(x, np.ones((N, 5), np.float32)),
    "gemm": lambda x: jo.gemm(x, np.ones((N, 5), np.float32), np.ones(5, np.float32), alpha=0.5),
    "fuse": jo.fuse(lambda x: jo.tan(x * 2 + 1) * x),
    "strict": strict(lambda x: jnp.sum(jnp.tan(x[..., ::-1]) * x, 2)),
}

ACROSS = {
    "sum": jo.sum,
    "cumsum": lambda x: jo.cumsum(x, 0),
    "segment_sum": lambda x: jo.segment_sum(x, np.arange(8) % 3, 3),
    "matmul": lambda x: jo.matmul(jo.view(x).transpose(0, 2, 1), np.ones((6, 3), np.float32)),
    "exact": lambda x: jo.gemm(jo.view(x).transpose(0, 2, 1), x, alpha=0.3, exact=True),
}


def sampled(cases, step):
    return list(cases) if FULL else list(cases)[::step]


def test_the_cases_reach_every_target():
    x = on_four(mesh_of_four("explicit"), (8, 6, N), "x", "y")
    across = compile_for_gpu(lambda x: [function(x) for function in ACROSS.values()], x)
    reached = {target for _, target in CALLS.values()} | {call.target for call in calls_in(across)}
    assert reached == {*targets.HANDLERS, targets.NEST}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_and_its_gradient(name):
    function, target = CALLS[name]
    both = compile_for_gpu(lambda a: (function(a), with_gradient(function)(-a)), on_one((N, N)))
    assert target in {call.target for call in calls_in(both)}


@pytest.mark.parametrize("op", sampled(OPS.values(), 25), ids=repr)
def test_an_op_and_its_gradient_in_each_dtype(op):
    function = op.function if op.kernel else functools.partial(op.function, dtype="float16")
    if op.name == "contiguous":
        function = lambda x: op.function(jo.view(x).T)  # noqa: E731

    def both(operands):
        value, pullback = jax.vjp(holding_fixed(op, function), *operands)
        gradients = pullback(value) if value.dtype in dtypes.INEXACT else ()
        return value, [x for x in gradients if x.dtype != jax.dtypes.float0]

    with jax.enable_x64():
        groups = [[on_one((3, 5), each) for each in op.operand_dtypes(t)] for t in op.dtypes]
        compiled = compile_for_gpu(lambda groups: list(map(both, groups)), groups)
    assert len(calls_in(compiled)) >= len(groups)


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_is_not_written_while_its_buffer_is_read(name):
    function, shape = UPDATES[name]
    compiled = compile_for_gpu(function, on_one(shape), donate=0)
    assert compiled.memory_analysis().alias_size_in_bytes == 4 * np.prod(shape)


@pytest.mark.parametrize("name", UPDATES)
def test_without_the_barrier_it_would_be(name, monkeypatch):
    """So the test above can fail, with this plugin."""
    function, shape = UPDATES[name]
    monkeypatch.setattr(our_calls.stablehlo, "optimization_barrier", lambda results: results[0])
    unguarded = jax.jit(lambda x: function(x), donate_argnums=0)
    assert writes_into_an_update(unguarded.lower(on_one(shape)).compile())


@pytest.mark.parametrize("name", sampled(CALLS, 2))
def test_a_loop_that_updates_a_donated_buffer(name):
    compiled = compile_for_gpu(each_matrix(CALLS[name][0]), on_one((4, N, N)), donate=0)
    assert compiled.memory_analysis().alias_size_in_bytes == 4 * 4 * N * N


@pytest.mark.parametrize("name", sampled(CALLS, 4))
def test_the_gradient_of_a_scan(name):
    """It stacks the results of calls, which is an update too."""

    def repeated(a):
        return lax.scan(lambda a, _: (CALLS[name][0](a), None), a, length=3)[0]

    assert " while(" in compile_for_gpu(with_gradient(repeated), on_one((N, N))).as_text()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jo.exp(jo.add(x, 1.0, inplace=0), inplace=0),
        lambda x: lax.fori_loop(0, 9, lambda _, y: jo.tan(y, inplace=0), x),
    ],
    ids=["chain", "loop"],
)
def test_inplace_on_a_donated_buffer_needs_no_other(function):
    compiled = compile_for_gpu(function, on_one((N, N)), donate=0)
    memory = compiled.memory_analysis()
    assert memory.alias_size_in_bytes == 4 * N * N
    assert memory.temp_size_in_bytes < N * N
    assert all(call.is_aliased for call in calls_in(compiled))
    assert copies(compiled) == []


def test_inplace_copies_a_buffer_that_is_not_donated():
    compiled = compile_for_gpu(lambda x: jo.exp(x, inplace=0), on_one((N, N)))
    assert compiled.memory_analysis().alias_size_in_bytes == 0
    assert len(copies(compiled)) == 1


@pytest.mark.parametrize(
    "op",
    [
        lambda a: jo.add(a, a[0]),
        lambda a: jo.multiply(a[0, 0], a),
        lambda a: a + jo.add(a[1], a[1, :1]),
        lambda a: a + jo.matmul(a[0], a),
        lambda a: a + jo.exp(a[0], inplace=0),
    ],
    ids=["row", "element", "two deep", "matvec", "inplace"],
)
def test_operands_that_are_slices_of_one_another(op):
    assert " while(" in compile_for_gpu(each_matrix(op), on_one((4, N, N)), donate=0).as_text()


def test_the_largest_operand_is_read_where_it_lies():
    def layers(weights, x):
        return lax.scan(lambda x, w: (jo.matmul(x, w), None), x, weights)[0]

    compiled = compile_for_gpu(layers, on_one((4, N, N)), on_one((2, N)))
    assert compiled.memory_analysis().temp_size_in_bytes < N * N


def test_views_are_read_with_no_copy():
    function = lambda a: jo.sum(jo.matmul(jo.view(a).T[::2], jo.view(a)[::-1]), 0)  # noqa: E731
    assert copies(compile_for_gpu(function, on_one((N, N)))) == []


def test_calls_stay_row_major_between_ops_that_prefer_another_layout():
    def function(x):
        return jo.cumsum(jo.exp(x.transpose(2, 0, 1)).transpose(1, 2, 0), 1).T

    assert len(calls_in(compile_for_gpu(function, on_one((8, 16, 32))))) == 2


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for i, name in enumerate(LOCAL)
        for kind in (KINDS if FULL else ["auto", ["explicit", "mixed"][i % 2]])
    ],
)
def test_local_work_on_four_devices_needs_no_collective(kind, name):
    x = on_four(mesh_of_four(kind), (8, 6, N), "x", "y")
    compiled = compile_for_gpu(with_gradient(LOCAL[name]), x)
    assert collectives(compiled) == []
    for sharding, result in zip(compiled.output_shardings, compiled.out_info, strict=True):
        assert 4 * np.prod(sharding.shard_shape(result.shape)) == result.size


@pytest.mark.parametrize("kind", sampled(KINDS, 3))
@pytest.mark.parametrize("name", ACROSS)
def test_work_across_shards_never_adds_floats(kind, name):
    compiled = compile_for_gpu(ACROSS[name], on_four(mesh_of_four(kind), (8, 6, N), "x", "y"))
    assert collectives(compiled)
    assert not re.search(r"f32\[.* (all-reduce|reduce-scatter)[-a-z]*\(", compiled.as_text())


@pytest.mark.parametrize("kind", ["explicit", "auto"] if FULL else ["explicit"])
@pytest.mark.parametrize("name", sampled(OVER_ROWS, 2))
def test_traffic_does_not_grow_with_the_whole_axis(name, kind):
    assert_follows_the_shard(OVER_ROWS[name], mesh_of_four(kind), compile_for_gpu)


def test_a_strict_psum_deals_out_its_terms():
    mesh = mesh_of_four("explicit")
    add_up = jax.shard_map(
        lambda x: lax.psum(x, ("x", "y")), mesh=mesh, in_specs=P(("x", "y")), out_specs=P()
    )
    compiled = compile_for_gpu(strict(add_up), on_four(mesh, (4, N, N), ("x", "y")))
    assert traffic(compiled) == [("all-gather", 4 * N * N), ("all-to-all", 4 * N * N)]


@pytest.mark.parametrize("manual", [("x", "y"), ("x",)], ids=["whole", "partial"])
@pytest.mark.parametrize("kind", ["auto", "explicit"])
@pytest.mark.parametrize("name", sampled(["sum", "cumsum", "gemm", "fuse", "strict"], 4))
def test_shard_map(name, kind, manual):
    mesh = mesh_of_four(kind)
    with jax.set_mesh(mesh):
        specs = {"in_specs": P(*manual), "out_specs": P(*manual)}
        mapped = jax.shard_map(LOCAL[name], axis_names=set(manual), **specs)
        compiled = compile_for_gpu(with_gradient(mapped), on_four(mesh, (8, 6, N), "x", "y"))
    assert collectives(compiled) == []


def test_inplace_on_explicit_shards():
    x = on_four(mesh_of_four("explicit"), (N, N), "x", "y")
    compiled = compile_for_gpu(lambda x: jo.exp(x, inplace=0), x, donate=0)
    assert [(call.shape, call.is_aliased) for call in calls_in(compiled)] == [((128, 128), True)]
    assert compiled.memory_analysis().alias_size_in_bytes == N * N
    assert copies(compiled) == []


@pytest.mark.parametrize("kind", sampled(KINDS, 3))
def test_a_loop_of_updates_on_four_devices(kind):
    x = on_four(mesh_of_four(kind), (4, N, N), None, ("x", "y"))
    assert collectives(compile_for_gpu(each_matrix(lambda a: jo.cumsum(a, 1)), x, donate=0)) == []


@pytest.mark.filterwarnings("ignore:jax_ops has no kernels")
@pytest.mark.parametrize(
    ("name", "platforms"),
    [
        *((name, ["cpu", "cuda"]) for name in sampled(UPDATES, 3)),
        *((name, ["cuda", "tpu"]) for name in ("shift", "cumsum")),  # Strict mode refuses a TPU.
    ],
)
def test_an_export_for_several_platforms_is_safe_too(name, platforms):
    function, shape = UPDATES[name]
    export = jax.export.export(
        jax.jit(function), platforms=platforms, disabled_checks=jo.export_checks()
    )
    exported = export(jax.ShapeDtypeStruct(shape, np.float32))
    compiled = compile_for_gpu(exported.call, on_one(shape), donate=0)
    assert compiled.memory_analysis().alias_size_in_bytes == 4 * np.prod(shape)


def test_an_export_with_a_symbolic_shape():
    def function(x):
        return jo.sum(jo.cumsum(jo.matmul(jo.exp(x), x.T), 1), 0)

    export = jax.export.export(
        jax.jit(function), platforms=["cuda"], disabled_checks=jo.export_checks()
    )
    exported = export(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 8"), np.float32))
    shapes = [call.shape for call in calls_in(compile_for_gpu(exported.call, on_one((N, 8))))]
    assert sorted(shapes) == [(N,), (N, 8), (N, N), (N, N)]


def test_a_reducer_is_refused_before_the_compiler_sees_it():
    with pytest.raises(NotImplementedError, match="body of a scatter"):
        compile_for_gpu(lambda x: x.at[IDS].apply(jax.jit(lambda v: jo.exp(v))), on_one((N,)))
