"""Every op compiles with NVRTC in every dtype, to exact instructions. Pick one with `-k NAME`."""

import re
import zlib

import numpy as np
import pytest

from cases import CASES
from exact_ptx import INEXACT, WIDE_LOAD, WIDE_STORE, compile_exactly, lean_common_path
from host import plan
from jax_ops.core import dtypes
from jax_ops.native import cuda
from jax_ops.native.kernels import KERNELS
from product_cases import PRODUCTS
from reduction_cases import reduction_case
from support.helpers import FULL


def sample(name, count):
    """Some of an op's dtypes, and not the same ones for every op."""
    rng, choices = np.random.default_rng(zlib.crc32(name.encode())), list(KERNELS[name].results)
    return [choices[i] for i in rng.permutation(len(choices))[:count]]


@pytest.mark.sampled(12)
@pytest.mark.parametrize("architecture", [90, 100])  # NVRTC optimizes otherwise from sm_100 on.
@pytest.mark.parametrize("name", KERNELS)
def test_op_compiles(name, architecture):
    chosen = sample(name, None if FULL else 1)
    # Apart, so that a real kernel cannot lean on the headers that only complex ones include.
    for group in (dtypes.COMPLEX, set(dtypes.ALL) - set(dtypes.COMPLEX)):
        if sources := [cuda.kernel_source(name, dtype) for dtype in chosen if dtype in group]:
            compile_exactly(sources, architecture)


@pytest.mark.parametrize("architecture", [75, 80, 100, 120] if FULL else [80, 100])
def test_other_architectures(architecture):
    names = list(KERNELS)[:: 6 if FULL else 25]
    sources = {cuda.kernel_source(name, *sample(name, 1)) for name in names}
    sources |= {cuda.kernel_source("exp", dtype) for dtype in dtypes.NARROW[2:]}
    sources.add(plan(CASES["transposed-bfloat16"]()).source)
    assert f".target sm_{architecture}" in compile_exactly(sorted(sources), architecture)


def test_every_kind_of_loop_compiles():
    sources = {plan(case).source for make in CASES.values() if (case := make()).results[0].size}
    ptx = compile_exactly(sorted(sources), 90)
    assert not re.search(r"\b(?:div|rem)\.[su]\d", ptx), "indices are divided by multiplying"
    assert ".local" not in ptx, "packs and offsets stay in registers"


def test_kernels_of_every_kind_and_op_can_share_a_compilation():
    """Kernels are compiled in batches, so no two headers may clash."""
    cases = [PRODUCTS[name]() for name in ("tiles", "matrix-vector")]
    cases += map(reduction_case, ["map-bool", "scan-16"])
    cases.append(CASES["empty-broadcast"]())
    sources = [plan(case).source for case in cases]
    for name, kernel in KERNELS.items():
        lines = cuda.kernel_source(name, list(kernel.results)[-1]).splitlines(keepends=True)
        sources[0] += "".join(line for line in lines if line.startswith("#include"))
    compile_exactly(sources, 90)


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32", "float64"])
def test_the_contiguous_kernel_moves_16_bytes_at_once(dtype):
    ptx = compile_exactly([plan(CASES[f"contiguous-{dtype}-1024"]()).source], 90)
    wide = r"\.global\.(?:v4\.[ubf]32|v2\.[ubf]64)"
    assert (len(re.findall("ld" + wide, ptx)), len(re.findall("st" + wide, ptx))) == (2, 1)


def test_a_transposed_input_passes_through_shared_memory():
    body = lean_common_path(plan(CASES["tiles-float32"]()).source)
    assert "st.shared" in body
    assert WIDE_LOAD.search(body)
    assert WIDE_STORE.search(body)


def test_the_check_catches_local_memory_and_long_division():
    kernel = "__global__ void f(long long* x) { %s }"
    indexed = "long long y[99]; for (int i = 0; i < 99; ++i) y[i] = x[i]; *x = y[x[1]];"
    for body in (indexed, "*x /= x[1];"):
        with pytest.raises(AssertionError, match=r"local|div"):
            lean_common_path(kernel % body)


def test_products_are_not_contracted():
    """A contracted `fma.rn` would look like one that we asked for."""
    source = "__global__ void f(float* x, double* y) { *x += x[1] * x[2]; *y += y[1] * y[2]; }"
    assert "fma" not in compile_exactly([source], 90)


@pytest.mark.parametrize("body", ["__fdividef(*x, x[1])", "__expf(*x)", "*x < 0 ? *x : 0"])
def test_the_check_catches_inexact_instructions(body):
    ptx = cuda.compile_source(f"__global__ void f(float* x) {{ *x = {body}; }}", 90).ptx
    assert INEXACT.search(ptx)


def test_a_compile_error_carries_the_log():
    with pytest.raises(RuntimeError, match=r'(?s)NVRTC_ERROR_COMPILATION.*"missing" is undefined'):
        cuda.compile_source("__global__ void f() { missing(); }", 90)
