"""The queue of kernels, the size of the disk cache, and the choice of an architecture."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jax_ops as jo
from host import build_library, run_python
from jax_ops import _native
from jax_ops.native import cuda
from numbered_calls import numbered_call

MEGABYTE = 1 << 20


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_OPS_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_lowering_loads_no_compiler():
    script = """
import jax, jax_ops
before = "libnvrtc" in open("/proc/self/maps").read()
jax.jit(jax_ops.exp).trace(1.0).lower(lowering_platforms=("cuda",))
assert jax_ops._native.count_queued_kernels() == 1
assert ("libnvrtc" in open("/proc/self/maps").read()) == before
"""
    process = run_python("-c", script)
    assert process.returncode == 0, process.stderr


def test_the_queue_is_bounded():
    """In a process of its own, since its programs would count as later than all others."""
    script = """
from jax_ops import _native
from numbered_calls import numbered_call
most = _native.MOST_QUEUED_KERNELS
for number in range(most + 9):
    _native.queue_for_cuda(0, numbered_call(number))
assert _native.count_queued_kernels() == most
_native.queue_for_cuda(1, numbered_call(0))
assert _native.count_queued_kernels() == 1
for program in range(2, most + 9):
    _native.queue_for_cuda(program, numbered_call(0))
assert _native.count_queued_kernels() == most
"""
    process = run_python("-c", script)
    assert process.returncode == 0, process.stderr


def test_a_program_for_the_cpu_queues_nothing():
    before = _native.count_queued_kernels()
    jax.jit(jo.cos).trace(np.ones(3, np.float32)).lower(lowering_platforms=("cpu",))
    assert _native.count_queued_kernels() == before


def test_kernels_share_compilations_and_are_found_again_alone(cache):
    script = """
import sys
from jax_ops import _native
from jax_ops.native import cuda
from numbered_calls import numbered_call
calls = [numbered_call(int(number)) for number in sys.argv[1:]]
for call in calls:
    _native.queue_for_cuda(0, call)
cubins = [_native.find_cubin(call, 90) for call in calls]
for call, cubin in zip(calls, cubins):
    assert cuda.plan(call)[0].name.encode() in cubin
print(len(set(cubins)))
"""
    count = min(os.cpu_count(), 16) + 2  # More than there are threads.
    first = run_python("-c", script, *map(str, range(count)))
    assert first.returncode == 0, first.stderr
    assert int(first.stdout) < count
    files = {(file, file.stat().st_ino) for file in cache.iterdir()}
    second = run_python("-c", script, "1")
    assert second.returncode == 0, second.stderr
    assert {(file, file.stat().st_ino) for file in cache.iterdir()} == files


def test_the_least_recently_used_files_leave_the_cache(cache, monkeypatch):
    def add_file(name, size, age_in_days):
        (cache / name).write_bytes(bytes(size))
        os.utime(cache / name, (0, os.path.getmtime(cache) - 86400 * age_in_days))

    _native.find_cubin(numbered_call(1), 90)
    used = {file.name for file in cache.iterdir()}
    for name in used:
        os.utime(cache / name, (0, 0))
    script = """
from jax_ops import _native
from numbered_calls import numbered_call
_native.find_cubin(numbered_call(1), 90)
"""
    assert run_python("-c", script).returncode == 0

    newer, older, abandoned = f"{1:016x}.kernel", f"{2:016x}.kernel", f"{3:016x}.kernel.a1B2c3"
    for age, name in enumerate([newer, older, abandoned, "notes.kernel"], 1):
        add_file(name, MEGABYTE * 3 // 5, age)
    monkeypatch.setenv("JAX_OPS_CACHE_MEGABYTES", "1")
    _native.find_cubin(numbered_call(2), 90)
    left = {file.name for file in cache.iterdir()}
    assert left >= {*used, newer, "notes.kernel"}
    assert not left & {older, abandoned}


@pytest.mark.slow
def test_processes_share_a_cache_that_keeps_nothing(cache):
    script = """
from jax_ops import _native
from numbered_calls import numbered_call
for number in range(3):
    assert _native.find_cubin(numbered_call(number), 90).startswith(b"\\x7fELF")
"""
    with ThreadPoolExecutor(2) as pool:
        starts = [
            pool.submit(run_python, "-c", script, JAX_OPS_CACHE_MEGABYTES="0") for _ in (0, 1)
        ]
    for start in starts:
        assert start.result().returncode == 0, start.result().stderr
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("size", ["-1", "1GB", "99999999999"])
def test_a_bad_size_limit_is_refused(cache, monkeypatch, size):
    monkeypatch.setenv("JAX_OPS_CACHE_MEGABYTES", size)
    with pytest.raises(ValueError, match="JAX_OPS_CACHE_MEGABYTES must be a whole number"):
        _native.find_cubin(numbered_call(3), 90)


@pytest.fixture
def older_nvrtc(tmp_path):
    """The real library, behind one that lists the later architectures of NVRTC 12.8."""
    real = re.search(r"\((.*)\)", _native.describe_nvrtc(90))[1]
    (tmp_path / "older.cc").write_text("""
#include <algorithm>
#include <iterator>
constexpr int kKnown[] = {75, 80, 86, 87, 89, 90, 100, 101, 120};
extern "C" int nvrtcGetNumSupportedArchs(int* count) { return *count = std::size(kKnown), 0; }
extern "C" int nvrtcGetSupportedArchs(int* list) { return std::ranges::copy(kKnown, list), 0; }
""")
    library = tmp_path / "older.so"
    build_library(tmp_path / "older.cc", library, "-Wl,--no-as-needed", real)
    _native.set_nvrtc_paths([os.fsencode(library)])
    yield
    _native.set_nvrtc_paths([os.fsencode(path) for path in cuda.nvrtc_paths()])


def test_tegra_and_other_gpus_never_get_each_others_code(older_nvrtc):
    for gpu, chosen in [(86, 86), (87, 87), (103, 100), (121, 120)]:
        assert f".target sm_{chosen}\n" in cuda.compile_source("", gpu).ptx
    for gpu in (88, 110, 130):
        with pytest.raises(RuntimeError, match="does not support that architecture"):
            cuda.compile_source("", gpu)
