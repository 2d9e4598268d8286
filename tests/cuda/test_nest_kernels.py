"""Nests lower to one call, whose kernel compiles with NVRTC and has the CPU's bits on the host."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from cases import Case
from exact_ptx import WIDE_LOAD, WIDE_STORE, lean_common_path
from host import cuda_calls, launches
from jax_ops import _native
from jax_ops.fusion import gpu_nests, planning
from jax_ops.lowering import calls
from jax_ops.native import cuda, targets
from nest_cases import NESTS, normal
from sanitized import check_sanitized
from support.array_programs import random_program
from support.compiling import by_engine
from support.helpers import FULL

pytestmark = pytest.mark.usefixtures("x64")


def planned(function, operands):
    return planning.plan(jax.make_jaxpr(function)(*operands), True, ["cuda"], compiles=True)


def nest_case(function, *operands):
    """The function's one nest, and what the CPU's engine gives."""
    found = []

    def note(name, target, arrays, encoded, types):
        words = np.array([_native.ENCODING_VERSION, *encoded.words], np.int64)
        found.append(Case(words, list(map(np.asarray, arrays)), types, target=target))

    plan = planned(function, operands)
    values = dict(zip(plan.graph.inputs, operands, strict=True))
    ((step, nest),) = plan.nests.items()
    arrays = [values.get(read.node, read.node.constant) for read in step.reads]
    arrays = [
        np.asarray(x, read.node.aval.dtype) for x, read in zip(arrays, step.reads, strict=True)
    ]
    with mock.patch.object(calls, "call", note):
        nest.run(arrays, [node.aval for node in step.results])
    results = jax.tree.leaves(by_engine(function, *operands))
    by_node = {read.node: x for read, x in zip(plan.graph.outputs, results, strict=True)}
    found[0].expected = [np.reshape(by_node[node], node.aval.shape) for node in step.results]
    return found[0]


def test_same_bits_as_the_cpu(tmp_path):
    check_sanitized({name: nest_case(*make()) for name, make in NESTS.items()}, tmp_path)


@pytest.mark.parametrize("name", NESTS)
def test_it_is_one_call(name):
    function, *operands = NESTS[name]()
    lowered = cuda_calls(jo.fuse(function, strict=True), *operands)
    assert [call.target for call in lowered] == [targets.NEST]


@pytest.mark.parametrize("name", NESTS if FULL else ["softmax", "layer-norm"])
def test_rows_stay_in_registers(name):
    body = lean_common_path(launches(nest_case(*NESTS[name]()))[0].source)
    if name in ("softmax", "layer-norm"):
        assert "shfl.sync" in body
        assert WIDE_LOAD.search(body)
        assert WIDE_STORE.search(body)


def test_the_default_mode_and_an_export_have_none():
    x = normal("f4", 8, 64)
    assert cuda_calls(jo.fuse(jax.nn.softmax), x) == []
    export = jax.export.export(
        jax.jit(jo.fuse(jax.nn.softmax, strict=True)),
        platforms=["cuda"],
        disabled_checks=jo.export_checks(),
    )
    text = export(x).mlir_module()
    assert targets.REDUCE in text
    assert targets.NEST not in text


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x.sum(1),  # Element j of each row takes the sum of row j.
        lambda x: x[::-1] - x.sum(1, keepdims=True)[::-1],
        lambda x: jnp.exp(x).sum(1),  # A region that its reduction closes.
        lambda x: x / x.sum(),
    ],
)
def test_what_leaves_its_row_is_no_part_of_a_nest(function):
    plan = planned(function, [normal("f4", 40, 40)])
    assert all("sub" not in [x.name for x in nest.steps] for nest in plan.nests.values())
    assert all(node.aval.size <= 40 for step in plan.nests for node in step.results)


def test_rows_that_are_too_long_run_as_regions():
    x = normal("f4", 2, _native.LONGEST_NEST_ROW + 1)
    assert not planned(jax.nn.softmax, [x]).nests


@pytest.mark.parametrize("seed", range(200 if FULL else 6))
def test_a_random_program_has_its_steps_in_order_and_its_nests_are_accepted(seed):
    function, operands = random_program(seed)
    with mock.patch.object(gpu_nests, "replace", checked(gpu_nests.replace)):
        for call in cuda_calls(jo.fuse(function, strict=True), *operands):
            assert cuda.plan(call)


def checked(replace):
    def wrapper(graph):
        new, nests = replace(graph)
        done = set()
        for step in new.steps:
            assert done.issuperset(step.producers())
            done.add(step)
        return new, nests

    return wrapper
