"""The kernels of products compile with NVRTC, and give the CPU's bits when built for the host."""

import ctypes

import jax
import numpy as np
import pytest

import jax_ops as jo
from emulate import run_blocks
from exact_ptx import compile_exactly, lean_common_path
from host import build_kernels, cuda_calls, plan
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout
from jax_ops.native import cuda
from product_cases import LARGE_PRODUCTS, PRODUCTS, encoded, gemm, matmul, values
from sanitized import check_sanitized
from support.helpers import FULL, assert_same_bits


def test_same_bits_as_the_cpu(tmp_path):
    check_sanitized({name: make() for name, make in PRODUCTS.items()}, tmp_path)


@pytest.mark.slow
def test_larger_tiles(tmp_path):
    """Runs the two blocks of the last matrix."""
    cases = {name: make() for name, make in LARGE_PRODUCTS.items()}
    library = ctypes.CDLL(str(build_kernels(map(plan, cases.values()), tmp_path)))
    for name, case in cases.items():
        result = np.zeros_like(case.expected[0])
        launch = plan(case, [x.ctypes.data for x in (*case.inputs, result)])
        assert f">, {name[-1]}>(arguments)" in launch.source
        run_blocks(library, launch, launch.blocks - 2, launch.blocks)
        assert_same_bits(result[-1], case.expected[0][-1])
        assert not result[:-1].any()


@pytest.mark.parametrize("rows", [3, 9], ids=["skinny", "tiled"])
def test_offsets_past_32_bits(rows, tmp_path):
    """On an array whose other pages are never touched."""
    base, b = np.zeros((rows, 2**32 // (rows - 1) + 9), np.uint8), values("uint8", (9, 9), 1)
    base[:, -9:] = values("uint8", (rows, 9), 2)
    case = encoded([jo.View(base, Layout.dense(base.shape))[::-1, -9:], b], "uint8")
    result = np.zeros((rows, 9), np.uint8)
    launch = plan(case, [x.ctypes.data for x in (*case.inputs, result)])
    run_blocks(ctypes.CDLL(str(build_kernels([launch], tmp_path))), launch, 0, launch.blocks)
    assert_same_bits(result, base[::-1, -9:] @ b)


@pytest.mark.parametrize("architecture", [80, 90, 100] if FULL else [90])
def test_each_kind_of_kernel_compiles_exactly(architecture):
    chosen = dtypes.ALL if FULL else ["bool", "bfloat16", "complex128"]
    cases = [gemm([t] * 5, t, t, rows, rows) for t in chosen for rows in (2, 9)]
    sources = {plan(case).source for case in [*cases, LARGE_PRODUCTS["float32-8"]()]}
    ptx = compile_exactly(sorted(sources), architecture)
    assert ".local" not in ptx, "chains and totals stay in registers"


@pytest.mark.parametrize("name", ["long-dot", "long-tiles"])
def test_the_common_path_is_lean(name):
    assert "fma.rn.f32" in lean_common_path(plan(PRODUCTS[name]()).source)


@pytest.mark.parametrize("rows", [1, 4, 64])
def test_a_long_product_with_few_results_fills_the_gpu(rows):
    a, b = (jax.ShapeDtypeStruct(s, np.float32) for s in [(rows, 1 << 24), (1 << 24, rows)])
    (call,) = cuda_calls(jo.matmul, a, b)
    multiplying = cuda.plan(call)[0]
    assert multiplying.blocks >= 256


def test_a_new_shape_needs_no_new_kernel():
    shapes = [((9, 5), (5, 9)), ((3, 100, 700), (700, 41)), ((200, 1), (1, 64))]
    assert len({plan(matmul("float32", *pair)).name for pair in shapes}) == 1


def test_an_empty_product_launches_an_idle_kernel():
    assert plan(matmul("float32", (0, 5), (5, 3))).name == "jax_ops_empty"
