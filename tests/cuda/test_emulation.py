"""The kernels' source, built for the host with sanitizers, gives the CPU's bits."""

import ctypes

import jax
import numpy as np
import pytest

from cases import CASES, Case, apply, layout
from emulate import run_blocks
from host import build_kernels, plan
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout
from jax_ops.native.program import Program
from sanitized import check_sanitized

EMPTY = [name for name in CASES if name.endswith("-0") and name != "rank-0"] + ["empty-broadcast"]


def test_same_bits_as_the_cpu(tmp_path):
    check_sanitized({name: make() for name, make in CASES.items()}, tmp_path)


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_call_launches_an_idle_kernel(name):
    assert plan(CASES[name]()).name == "jax_ops_empty"


def test_no_address_chooses_the_kernel():
    case = CASES["contiguous-float32-1024"]()
    assert plan(case, [4, (1 << 20) + 8, (2 << 20) + 12]).source == plan(case).source


def test_indices_past_32_bits(tmp_path):
    """Runs a few blocks of huge calls, on arrays whose other pages are never touched."""
    rows, columns = 3, 2**31 - 5
    x, out = np.zeros((rows, columns), np.uint8), np.zeros((rows, columns), np.uint8)
    column, scalar = np.array([[1], [2], [3]], np.uint8), np.array(7, np.uint8)

    def huge_case(inputs, layouts, shape):
        program = Program([dtypes.UINT8] * 2)
        call = program.encode([program.apply("add", [0, 1], dtypes.UINT8)], layouts)
        case = Case(call, inputs, [jax.ShapeDtypeStruct(shape, np.uint8)])
        return plan(case, [array.ctypes.data for array in (*inputs, out)])

    whole, shared = Layout.dense(x.shape).words(2), Layout.dense(()).words(2)
    contiguous = huge_case([x, scalar], [whole, shared], x.shape)
    strided = huge_case([x, column], [whole, Layout.dense(column.shape).words(2)], x.shape)
    upwards = layout((0, -1), (1, 1), starts=[rows - 1, columns - 9])
    far_apart = huge_case([x, scalar], [upwards, shared], (rows, 9))
    library = ctypes.CDLL(str(build_kernels([contiguous, strided, far_apart], tmp_path)))

    rng, flat_x, flat_out = np.random.default_rng(0), x.ravel(), out.ravel()
    for launch, addends in [(contiguous, np.full(rows, scalar)), (strided, column.ravel())]:
        for index in (0, columns, 2**31, 2**32, x.size - 1):
            block = index // 4096
            span = np.arange(block * 4096, min((block + 1) * 4096, x.size))
            flat_x[span] = rng.integers(0, 256, span.size)
            run_blocks(library, launch, block, block + 1)
            np.testing.assert_array_equal(flat_out[span], flat_x[span] + addends[span // columns])
        assert launch.blocks == block + 1

    x[:, -9:] = rng.integers(0, 256, (rows, 9))
    run_blocks(library, far_apart, 0, far_apart.blocks)
    np.testing.assert_array_equal(flat_out[: rows * 9], (x[::-1, -9:] + scalar).ravel())


def test_a_new_shape_needs_no_new_kernel():
    def names(*calls):
        return {plan(apply("add", "float32", shapes)).name for shapes in calls}

    assert len(names([(1,)] * 2, [(1000,)] * 2, [(7, 9, 11)] * 2)) == 1
    assert len(names([(4, 8), (8,)], [(5, 3), (5, 1)], [(2, 3, 4, 5), (3, 1, 5)])) == 1
