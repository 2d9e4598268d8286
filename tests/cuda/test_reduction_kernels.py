"""The kernels of reductions compile with NVRTC, and give the CPU's bits when built for the host."""

import ctypes
import functools

import jax
import numpy as np
import pytest

import jax_ops as jo
from emulate import run_blocks
from exact_ptx import WIDE_LOAD, compile_exactly, lean_common_path
from host import build_kernels, launches
from jax_ops.core import dtypes
from reduction_cases import MAPS, REDUCTIONS, along, encoded, reduction_case
from sanitized import check_sanitized
from support.helpers import FULL


def test_same_bits_as_the_cpu(tmp_path):
    cases = {name: reduction_case(name) for name in REDUCTIONS | MAPS}
    counts = {name: len(launches(case)) for name, case in cases.items() if "shared" in name}
    assert list(counts.values()) == [4, 4, 2, 4, 4], counts
    assert len(launches(cases["huge-segment"])) == len(launches(cases["huge-wide-segment"])) == 2
    accesses = {name: launches(case)[0].arguments[1] for name, case in cases.items()}
    assert [accesses[name] for name in ("alone", "wide-rows", "wide-columns")] == [1, 1, 2]
    assert accesses["view"] == 0
    check_sanitized(cases, tmp_path)


@pytest.mark.parametrize("name", ["wide-rows", "wide-columns", "shared-max", "map-rows"])
def test_the_common_path_has_wide_loads_and_shuffles(name):
    body = lean_common_path(launches(reduction_case(name))[0].source)
    assert "shfl.sync" in body
    assert name in MAPS or WIDE_LOAD.search(body)


def test_a_thread_takes_several_runs_and_indices_pass_32_bits(tmp_path):
    """With no scratch to share, on an array whose other pages are never touched."""
    function, x = along(jo.sum, "float64", 32, 5000, 0)
    long_runs = encoded(function, x)
    long_runs.results[1] = jax.ShapeDtypeStruct((0,), np.uint8)
    far_apart = encoded(lambda x: jo.max(jo.view(x)[:, :9], 0), np.zeros((3, 10), np.uint8))
    base = far_apart.inputs[0] = np.zeros((3, 2**31 + 5), np.uint8)
    base[:, :9] = np.random.default_rng(0).integers(0, 256, (3, 9))
    far_apart.expected = [base[:, :9].max(0)]

    cases = [long_runs, far_apart]
    library = ctypes.CDLL(str(build_kernels([launches(case)[0] for case in cases], tmp_path)))
    for case in cases:
        results = [np.zeros(x.shape, x.dtype) for x in case.results]
        (launch,) = launches(case, [x.ctypes.data for x in (*case.inputs, *results)])
        run_blocks(library, launch, 0, launch.blocks)
        case.check(results)


@pytest.mark.parametrize("architecture", [80, 90, 100] if FULL else [90])
def test_each_kind_of_kernel_compiles_exactly(architecture):
    chosen = dtypes.ALL[:-2] if FULL else ["bfloat16"]
    ops = [jo.sum, jo.mean, jo.max, jo.cumsum, *[jo.min] * FULL]
    cases = [encoded(*along(op, dtype, 2, 2)) for op in ops for dtype in chosen]
    cases += map(reduction_case, ["segments", "long-integers", "min-bool", "scan-complex"])
    cases += map(reduction_case, ["map-rows", "map-contiguous", "map-complex", "map-called"])
    compile_exactly(sorted({launches(case)[0].source for case in cases}), architecture)


def test_a_new_shape_needs_no_new_kernel():
    cases = map(reduction_case, ["alone", "alternating-teams", "shared-rows", "view", "segments"])
    assert len({launch.source for case in cases for launch in launches(case)}) == 1


def test_no_outputs_launch_an_idle_kernel():
    (launch,) = launches(encoded(functools.partial(jo.sum, axis=1), np.ones((0, 3), "f4")))
    assert launch.name == "jax_ops_empty"


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("scan-256", "results", "scratch must have"),
        ("segments", "inputs", "an element for each id"),
    ],
)
def test_a_short_buffer_is_refused(name, array, message):
    case = reduction_case(name)
    arrays = getattr(case, array)
    arrays[-1] = np.zeros(3, arrays[-1].dtype)
    with pytest.raises(ValueError, match=message):
        launches(case)
