"""A GPU's float32 estimates have the bits of the CPU's kernels wherever they are not in doubt."""

import subprocess

import pytest

from cases import ESTIMATED, SOURCES
from exact_ptx import compile_exactly, entry_of
from host import COMPILER, HERE
from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.native import cuda
from jax_ops.native.kernels import KERNELS
from support.helpers import FULL

# Every set gives the same bits, and wide lanes make all 2^32 inputs affordable.
AVX2 = ["-DJAX_OPS_USE_AVX2", "-mavx2", "-mfma", "-mf16c"]
LANES = AVX2 if "avx2" in _native.available_isas() else []


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", ESTIMATED)
def test_an_estimate_is_right_or_in_doubt_and_seldom_in_doubt(name, tmp_path):
    own = f"JAX_OPS_OP({KERNELS[name].code},"
    (header,) = (path for path in SOURCES.glob(f"math/*/{name}.h") if own in path.read_text())
    flags = [
        "-std=c++20",
        "-O2",
        "-ffp-contract=off",
        "-fno-tree-vectorize",
        f"-I{SOURCES}",
        *LANES,
    ]
    flags += ["-include", header, "-include", f"math/estimates/{name}.h"]
    flags += [f"-DESTIMATE={name}_in_float32", f"-DCODE={KERNELS[name].code}"]
    flags += [f"-DIS_POSITIVE={int(name == 'log')}", "-o", tmp_path / "estimates"]
    subprocess.run([*COMPILER, *flags, HERE / "estimates.cc"], check=True)
    report = subprocess.check_output([tmp_path / "estimates", "1" if FULL else "1009"], text=True)
    wrong, example, in_doubt = report.split()
    assert wrong == "0", f"one is {example}"
    assert float(in_doubt) < 0.002


def common_path(name, dtype):
    return entry_of(compile_exactly([cuda.kernel_source(name, dtype)], 90))


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", [*ESTIMATED, "erf", "exp"])
def test_float64_is_off_the_common_path(name):
    text = common_path(name, dtypes.FLOAT32)
    assert "fma.rn.f32" in text
    assert ".f64" not in text
    assert ".local" not in text


@pytest.mark.parametrize("dtype", [dtypes.NARROW[0], dtypes.NARROW[-1]], ids=str)
def test_a_function_of_a_narrow_float_is_a_lookup(dtype):
    assert "fma" not in common_path("asinh", dtype)


def test_a_function_with_no_estimate_shows_its_float64():
    assert ".f64" in common_path("asinh", dtypes.FLOAT32)
