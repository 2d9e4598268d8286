"""Drives the real CUDA handler and NVRTC against mock_driver.cc: `mock_scenarios.py NAME FOLDER`.

Each scenario is a process, since the runtime's caches and libraries last as long as one.
"""

import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import pytest

from cases import CASES
from jax_ops import _native, cuda
from product_cases import PRODUCTS
from reduction_cases import reduction_case

TARGET = "mock_cuda_elementwise"
ORDINARY = "contiguous-float32-1024"
VARIED = [ORDINARY, "contiguous-int8-4099", "scalar-operand", "row-float32", "rank-6"]
VARIED += ["several-outputs-broadcast", "exp-float32"]
CACHED = VARIED[:5]
SOME_PRODUCTS = ["tiles-broadcast", "tiles-shared-a", "tiny-matrices"]
SOME_REDUCTIONS = {"shared-max": "reduce", "segments": "segment_sum", "scan-4400": "cumsum"}
HOPPER, SECOND_HOPPER, AMPERE, PASCAL = range(4)
FAILURE = (jax.errors.JaxRuntimeError, ValueError)


class Mock:
    """Attributes are the driver's `mock_` integers."""

    def __init__(self, folder):
        library = vars(self)["library"] = ctypes.CDLL(f"{folder}/libcuda.so.1")
        self.use(_native.CUDA_ELEMENTWISE)
        kernels = ctypes.CDLL(f"{folder}/kernels.so")._handle
        ctypes.c_void_p.in_dll(library, "mock_kernels").value = kernels
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(library.mock_handler))

    def use(self, handler):
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(handler, None)
        ctypes.c_void_p.in_dll(self.library, "mock_real_handler").value = address

    def __getattr__(self, name):
        return ctypes.c_int.in_dll(self.library, f"mock_{name}").value

    def __setattr__(self, name, value):
        ctypes.c_int.in_dll(self.library, f"mock_{name}").value = value


def check(name):
    case = (CASES | PRODUCTS)[name]()
    case.check(case.run(jax.devices()[0], TARGET))


def cached_files():
    return sorted(Path(_native.cuda_cache_folder()).iterdir())


def once(mock):
    check(ORDINARY)
    assert (mock.loads, mock.launches) == (1, 1)


def fill_the_cache(mock):
    for name in CACHED:
        check(name)
    assert mock.loads == len(CACHED)


def no_cache_costs_only_a_compile(mock):
    obstacle = Path(_native.cuda_cache_folder(), "file")
    obstacle.touch()
    for name, folder in [(ORDINARY, str(obstacle / "cache")), ("scalar-operand", "")]:
        os.environ["JAX_OPS_CACHE_DIR"] = folder
        check(name)
    assert (mock.loads, list(obstacle.parent.iterdir())) == (2, [obstacle])


def each_kernel_is_loaded_once(mock):
    for name in VARIED * 2:
        check(name)
    assert (mock.loads, mock.launches) == (len(VARIED), 2 * len(VARIED))
    for name in ("contiguous-float32-15", "in-place", "outer-float32", "reversed-float32"):
        check(name)
    assert mock.loads == len(cached_files()) == len(VARIED)
    launches = mock.launches
    check("empty-broadcast")
    assert mock.launches == launches


def products_load_each_kernel_once(mock):
    mock.use(_native.CUDA_PRODUCT)
    for name in SOME_PRODUCTS * 2:
        check(name)
    assert (mock.loads, mock.launches) == (2, 2 * len(SOME_PRODUCTS))


def reductions_launch_each_stage(mock):
    for name, kind in [*SOME_REDUCTIONS.items()] * 2:
        mock.use(_native.REDUCTION_HANDLERS[kind][1])
        case = reduction_case(name)
        case.check(case.run(jax.devices()[0], TARGET))
    assert (mock.loads, mock.launches) == (3, 2 * (2 + 1 + 5))


def each_context_has_its_own_modules(mock):
    for device, loads, cubins in [(HOPPER, 1, 1), (SECOND_HOPPER, 2, 1), (AMPERE, 3, 2)]:
        mock.device = device
        check(ORDINARY)
        assert (mock.loads, len(cached_files())) == (loads, cubins)
    mock.device = HOPPER
    check(ORDINARY)
    assert mock.loads == 3
    mock.library.mock_reset_device()
    check(ORDINARY)
    assert mock.loads == 4


def threads_share_first_use(mock):
    names, barrier = VARIED[:4] * 4, threading.Barrier(16)

    def race(name):
        barrier.wait()
        for _ in range(3):
            check(name)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(race, names))
    assert (mock.loads, mock.launches, len(cached_files())) == (4, 48, 4)


def failures_name_cause_and_remedy(mock):
    def fails(message):
        with pytest.raises(FAILURE, match=f"(?s)jax_ops: {message}"):
            check(ORDINARY)

    _native.set_nvrtc_paths([b"/missing/libnvrtc.so.13", b"libm.so.6"])
    fails(r"found no NVRTC.*jax_ops\[cuda13\].*/missing/libnvrtc.so.13.*symbol: nvrtcVersion")
    _native.set_nvrtc_paths([os.fsencode(path) for path in cuda.nvrtc_paths()[:1]])
    mock.version = 11080
    fails("found no NVRTC.*too new for a driver of CUDA 11")
    mock.version, mock.device = 13000, PASCAL
    fails("found no NVRTC that compiles for sm_61.*does not support that architecture")
    mock.device, mock.load_status = HOPPER, 2
    fails("cuModuleLoadData failed with CUDA_ERROR_OUT_OF_MEMORY.*XLA_PYTHON_CLIENT_MEM_FRACTION")
    mock.load_status = 209
    fails("cuModuleLoadData failed with CUDA_ERROR_NO_BINARY_FOR_GPU.*Upgrade the NVIDIA driver")
    mock.load_status, mock.launch_status = 0, 700
    fails("cuLaunchKernel failed with CUDA_ERROR_ILLEGAL_ADDRESS.*CUDA_LAUNCH_BLOCKING")
    mock.launch_status = 12345
    fails("cuLaunchKernel failed with error 12345")
    mock.launch_status = 0
    once(mock)  # No failure was cached.

    case = CASES[ORDINARY]()
    case.call[2] = 511
    with pytest.raises(FAILURE, match="op code 511 is unknown"):
        case.run(jax.devices()[0], TARGET)


if __name__ == "__main__":
    driver = Mock(sys.argv[2])
    globals()[sys.argv[1]](driver)
    assert driver.leaked_contexts == 0
