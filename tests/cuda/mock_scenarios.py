"""Drives the real CUDA handler and NVRTC against the mocks: `mock_scenarios.py NAME FOLDER`.

Each scenario is a process, since the runtime's caches and libraries last as long as one.
"""

import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

import jax_ops as jo
from cases import CASES
from compile_time import lower_for_cuda
from jax_ops import _native
from jax_ops.native import cuda, targets
from product_cases import PRODUCTS
from reduction_cases import encoded, reduction_case

TARGET = "mock_cuda_elementwise"
ORDINARY = "contiguous-float32-1024"
VARIED = [ORDINARY, "contiguous-int8-4099", "scalar-operand", "row-float32", "rank-6"]
VARIED += ["several-outputs-broadcast", "exp-float32"]
CACHED = VARIED[:5]
SOME_PRODUCTS = ["tiles-broadcast", "tiles-shared-a", "tiny-matrices"]
SOME_REDUCTIONS = ["shared-max", "segments", "scan-4400"]
EVERY_KIND = [ORDINARY, "tiny-matrices", "map-contiguous", *SOME_REDUCTIONS]
EMPTY = "no-outputs"
HOPPER, SECOND_HOPPER, AMPERE, PASCAL, VOLTA = range(5)
FAILURE = (jax.errors.JaxRuntimeError, ValueError)


class Mock:
    """Attributes are the driver's `mock_` integers."""

    def __init__(self, folder):
        library = vars(self)["library"] = ctypes.CDLL(f"{folder}/libcuda.so.1")
        self.use(targets.ELEMENTWISE)
        kernels = ctypes.CDLL(f"{folder}/kernels.so")._handle
        ctypes.c_void_p.in_dll(library, "mock_kernels").value = kernels
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(library.mock_handler))

    def use(self, target):
        self.use_handlers(**targets.HANDLERS[target][1])

    def use_handlers(self, execute, initialize=None):
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address_in = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))
        for stage, handler in [("initialize", initialize), ("execute", execute)]:
            address = None if handler is None else address_in(handler, None)
            ctypes.c_void_p.in_dll(self.library, f"mock_{stage}").value = address

    def __getattr__(self, name):
        return ctypes.c_int.in_dll(self.library, f"mock_{name}").value

    def __setattr__(self, name, value):
        ctypes.c_int.in_dll(self.library, f"mock_{name}").value = value


def make_case(name):
    if name == EMPTY:
        case = encoded(lambda x: jo.sum(x, axis=1), np.ones((0, 3), np.float32))
        case.results[1] = jax.ShapeDtypeStruct((8,), np.uint8)  # Or XLA would remove the call.
        return case
    others = CASES | PRODUCTS
    return others[name]() if name in others else reduction_case(name)


def run(case):
    return case.run(jax.devices()[0], TARGET)


def check(name, mock=None):
    """`mock` is needed to change to another target."""
    case = make_case(name)
    if mock:
        mock.use(case.target)
    case.check(run(case))


def cached_cubins():
    return [x for x in Path(_native.cuda_cache_folder()).iterdir() if b"\x7fELF" in x.read_bytes()]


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
    assert mock.loads == len(cached_cubins()) == len(VARIED)


def products_load_each_kernel_once(mock):
    for name in SOME_PRODUCTS * 2:
        check(name, mock)
    assert (mock.loads, mock.launches) == (2, 2 * len(SOME_PRODUCTS))


def reductions_launch_each_stage(mock):
    for name in SOME_REDUCTIONS * 2:
        check(name, mock)
    assert (mock.loads, mock.launches) == (3, 2 * (2 + 1 + 5))


def calls_are_captured_and_replayed_on_moved_buffers(mock):
    """Each call's first run is a capture. XLA captures it again whenever its buffers move."""
    names = [*EVERY_KIND, "contiguous-int8-4099", "row-float32", EMPTY]
    mock.captures = True
    for mock.moves_buffers in (False, True):
        for name in names:
            check(name, mock)
    assert (mock.loads, mock.launches) == (len(names), 0)
    assert mock.replayed_launches == 2 * (len(names) + 1 + 4)  # Two calls have several stages.


def only_initialize_loads(mock):
    stages = targets.HANDLERS[targets.ELEMENTWISE][1]
    mock.use_handlers(stages["execute"])
    with pytest.raises(FAILURE, match="had not initialized"):
        check(ORDINARY)
    assert (mock.loads, cached_cubins()) == (0, [])


def the_mock_refuses_what_a_capture_forbids(mock):
    driver, result = mock.library, ctypes.byref(ctypes.c_void_p())
    driver.mock_stream.restype = ctypes.c_void_p
    stream, unsupported, invalidated = ctypes.c_void_p(driver.mock_stream()), 900, 901
    for forbidden in [
        lambda: driver.cuStreamGetCtx(stream, result),
        lambda: driver.cuModuleLoadData(result, b""),
        lambda: driver.cuModuleGetFunction(result, None, b""),
    ]:
        assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
        assert forbidden() == unsupported
        assert driver.cuStreamEndCapture(stream, result) == invalidated


def overlapping_results_are_refused(mock):
    """On both backends, whether the result starts inside the other buffer or ends inside it."""

    def size_of(array):
        return array.size * np.dtype(array.dtype).itemsize

    def check_refusals(case):
        buffers, count = [*case.inputs, *case.results], len(case.inputs)
        for output in range(count, len(buffers)):
            for other in range(output):
                if size_of(buffers[output]) == 0 or size_of(buffers[other]) == 0:
                    continue
                role = f"input {other}" if other < count else f"output {other - count}"
                mock.overlapping, mock.overlapped = output, other
                for mock.overlap_at in (size_of(buffers[other]) - 1, 1 - size_of(buffers[output])):
                    with pytest.raises(FAILURE, match=f"output {output - count} overlaps {role}"):
                        run(case)

    for name in EVERY_KIND:
        case = make_case(name)
        mock.use(case.target)
        check_refusals(case)
        mock.use_handlers(targets.HANDLERS[case.target][0])
        # The CPU's calls have no scratch, and its segment sum takes no order.
        case.results = case.results[:1]
        if case.target == targets.SEGMENT_SUM:
            case.inputs = case.inputs[:2]
        check_refusals(case)
    assert mock.launches == 0


def a_lowered_program_is_compiled_together(mock):
    def program(x, row, small):
        return jo.subtract(x, x), jo.subtract(x, row), jo.exp(x), jo.subtract(small, small)

    x = np.ones((33, 64), np.float32)
    lower_for_cuda(jo.tan, x)  # This program never runs.
    lower_for_cuda(program, x, x[0], x.astype(np.int8))
    assert (_native.count_queued_kernels(), cached_cubins()) == (5, [])
    check(ORDINARY)
    cubins = cached_cubins()
    for name in ("row-float32", "exp-float32", "contiguous-int8-4099"):
        check(name)
    assert (_native.count_queued_kernels(), cached_cubins()) == (1, cubins)
    assert mock.loads == len(cubins)


def each_context_has_its_own_modules(mock):
    for device, loads, cubins in [(HOPPER, 1, 1), (SECOND_HOPPER, 2, 1), (AMPERE, 3, 2)]:
        mock.device = device
        check(ORDINARY)
        assert (mock.loads, len(cached_cubins())) == (loads, cubins)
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
    assert (mock.loads, mock.launches, len(cached_cubins())) == (4, 48, 4)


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
    fails("a GPU of sm_61 is too old: the minimum is sm_70 with CUDA 12, and sm_75 with CUDA 13")
    mock.device = VOLTA
    fails(r"found no NVRTC that compiles for sm_70.*needs a GPU of sm_75 or later.*\[cuda12\]")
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
        run(case)


if __name__ == "__main__":
    driver = Mock(sys.argv[2])
    globals()[sys.argv[1]](driver)
    assert driver.leaked_contexts == 0
