"""The real handler, NVRTC and caches, against mocks of XLA and the driver. This is no GPU run."""

import importlib.util
import stat
from pathlib import Path

import jax
import pytest

from host import HERE, build_kernels, build_library, plan, run_python
from jax_ops import _native
from jax_ops.native import cuda
from mock_scenarios import EMPTY, EVERY_KIND, SOME_PRODUCTS, VARIED, make_case


def cuda_header_folder():
    wheels = importlib.util.find_spec("nvidia").submodule_search_locations
    for folder in [*(Path(root, "cu13/include") for root in wheels), "/usr/local/cuda/include"]:
        if Path(folder, "cuda.h").exists():
            return folder
    raise FileNotFoundError("the mock driver needs cuda.h: install jax_ops[test]")


def build_driver(folder, *flags):
    includes = [f"-isystem{path}" for path in (cuda_header_folder(), jax.ffi.include_dir())]
    flags = [HERE / "mock_xla.cc", *includes, "-Wl,-soname,libcuda.so.1", *flags]
    build_library(HERE / "mock_driver.cc", folder / "libcuda.so.1", *flags)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mock")
    build_driver(folder)
    cases = map(make_case, [*VARIED, *SOME_PRODUCTS, *EVERY_KIND, EMPTY])
    # A GPU faults on a misaligned access, which x86 would let pass.
    traps = ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
    build_kernels(map(plan, cases), folder, *traps)
    return folder


def play(scenario, libraries, cache):
    process = run_python(HERE / "mock_scenarios.py", scenario, libraries, JAX_OPS_CACHE_DIR=cache)
    assert process.returncode == 0, process.stderr


@pytest.mark.sampled(5)
@pytest.mark.parametrize(
    "scenario",
    [
        "each_kernel_is_loaded_once",
        "products_load_each_kernel_once",
        "reductions_launch_each_stage",
        "calls_are_captured_and_replayed_on_moved_buffers",
        "only_initialize_loads",
        "the_mock_refuses_what_a_capture_forbids",
        "overlapping_results_are_refused",
        "a_lowered_program_is_compiled_together",
        "each_context_has_its_own_modules",
        "threads_share_first_use",
        "failures_name_cause_and_remedy",
        "no_cache_costs_only_a_compile",
    ],
)
def test_scenario(scenario, libraries, tmp_path):
    play(scenario, libraries, tmp_path)


def test_the_disk_cache_is_reused_and_mended(libraries, tmp_path):
    cache = tmp_path / "new" / "folder"
    play("fill_the_cache", libraries, cache)
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    good = {file: file.read_bytes() for file in cache.iterdir()}
    sound, empty, short, flipped, misplaced = (x for x in good if b"\x7fELF" in good[x])
    written = sound.stat().st_ino
    empty.write_bytes(b"")
    short.write_bytes(good[short][:-100])
    flipped.write_bytes(good[flipped][:-1] + bytes([good[flipped][-1] ^ 1]))
    misplaced.write_bytes(good[sound])

    play("fill_the_cache", libraries, cache)
    assert {file: file.read_bytes() for file in cache.iterdir()} == good
    assert sound.stat().st_ino == written


def test_an_old_driver_is_explained(libraries, tmp_path):
    build_driver(tmp_path, "-DcuCtxGetId=not_in_cuda_11")
    (tmp_path / "kernels.so").symlink_to(libraries / "kernels.so")
    errors = run_python(HERE / "mock_scenarios.py", "once", tmp_path).stderr
    assert "jax_ops: cannot load the CUDA driver" in errors
    assert "cuCtxGetId). Install an NVIDIA driver for CUDA 12" in errors


def test_the_cache_folder(monkeypatch):
    monkeypatch.delenv("JAX_OPS_CACHE_DIR", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for name, value, folder in [
        ("HOME", "/home/me", "/home/me/.cache/jax_ops"),
        ("XDG_CACHE_HOME", "/xdg", "/xdg/jax_ops"),
        ("JAX_OPS_CACHE_DIR", "/chosen", "/chosen"),
        ("JAX_OPS_CACHE_DIR", "", ""),
    ]:
        monkeypatch.setenv(name, value)
        assert _native.cuda_cache_folder() == folder


def test_nvrtc_is_sought_in_both_wheels_before_the_system(monkeypatch, tmp_path):
    files = ["nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"]
    files = [tmp_path / name for name in (*files, "toolkit/lib64/libnvrtc.so.12")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "toolkit"))
    monkeypatch.delenv("JAX_OPS_NVRTC", raising=False)
    expected = [str(files[0]), str(files[1]), "libnvrtc.so.13", "libnvrtc.so.12", str(files[2])]
    assert [path for path in cuda.nvrtc_paths() if path in expected] == expected
    monkeypatch.setenv("JAX_OPS_NVRTC", "/chosen")
    assert cuda.nvrtc_paths() == ["/chosen"]
