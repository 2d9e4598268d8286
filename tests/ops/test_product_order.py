"""Every path of `matmul` and `gemm` gives the bits of an exact model of the documented order."""

import os

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jax_ops as jo
from jax_ops import _native
from jax_ops.checks import samples
from jax_ops.core import dtypes
from support.helpers import FULL, assert_same_bits, run_python
from support.ordered_products import SHAPES, case, model, random, transposed

pytestmark = pytest.mark.usefixtures("x64")

SOME_DTYPES = ("bool", "int8", "int64", "bfloat16", "float32", "float64", "complex64")


def scattered(x):
    """The same elements, backwards and with gaps."""
    return jo.view(np.repeat(x[:, ::-1, ::-1], 2, axis=2))[:, ::-1, ::-2]


def batch_last(x):
    return jo.view(np.ascontiguousarray(x.transpose(1, 2, 0))).transpose(2, 0, 1)


@jax.jit
def products(pairs):
    return [jo.matmul(a, b) for a, b in pairs]


def check_shapes(dtype, shapes):
    pairs, wanted = [], []
    for shape in shapes:
        a, b, product = case(dtype, *shape)
        pairs += [(a, b), (a, transposed(b)), (transposed(a), b), (scattered(a), scattered(b))]
        pairs += [(batch_last(a), batch_last(b)), (b.mT, a.mT)]
        wanted += [*[product] * 5, product.mT]
    for got, want in zip(products(pairs), wanted, strict=True):
        assert_same_bits(got, want)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("dtype", dtypes.ALL if FULL else SOME_DTYPES, ids=str)
def test_each_path_follows_the_order_transposed_or_not(dtype):
    check_shapes(dtype, SHAPES.values())


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_each_dtype_with_scales(dtype):
    a, b, c = random(dtype, (7, 270), 1), random(dtype, (270, 3), 2), random(dtype, (7, 3), 3)
    alpha, beta = random(dtype, (2,), 4) if dtype != dtypes.BOOL else (np.True_, np.True_)
    assert_same_bits(jo.gemm(a, b, c, alpha=alpha, beta=beta), model(a, b, c, alpha, beta))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
def test_each_path_scales_its_totals(dtype):
    alpha, beta = random(dtype, (2,), 4)
    for batch, rows, inner, columns in SHAPES.values():
        a, b, _ = case(dtype, batch, rows, inner, columns)
        c = random(dtype, (batch, rows, columns), 3)
        got = np.asarray(jo.gemm(a, b, transposed(c), alpha=alpha, beta=beta))
        for item, i, j in [(0, 0, 0), (-1, -1, -1), (batch // 2, rows // 2, columns // 3)]:
            want = model(a[item, [i]], b[item][:, [j]], c[item, i, j], alpha, beta)
            assert_same_bits(got[item, i, j], want[0, 0])


LENGTHS = st.integers(1, 20) | st.sampled_from([31, 32, 33, 47, 48, 49, 64, 65, 129])
INNER = st.integers(0, 9) | st.sampled_from([16, 64, 255, 256, 257, 512, 2047, 2048, 2049])


@settings(max_examples=200 if FULL else 25)
@given(st.sampled_from(dtypes.ALL), st.sampled_from([1, 1, 2, 9, 20]), LENGTHS, INNER, LENGTHS)
def test_any_shape_follows_the_order(dtype, batch, rows, inner, columns):
    with jax.enable_x64():
        check_shapes(dtype, [(batch, rows, inner, columns)])


def test_several_waves_of_chains():
    a, b, product = case("float64", 1, 64, 40 * 256 + 5, 64)
    assert_same_bits(jo.matmul(a, b), product)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "complex64"])
def test_zeros_subnormals_infinities_and_nan(dtype):
    special = samples.special_values(np.dtype(dtype))
    a, b = np.random.default_rng(0).choice(special, (2, 20, 2))
    assert_same_bits(jo.matmul(a, b.T), model(a, b.T))
    c = np.random.default_rng(1).choice(special, (20, 20))
    for alpha, beta in [(1, 1), (-2, 0), (0, 0.5)]:
        got = jo.gemm(a, b.T, c, alpha=alpha, beta=beta)
        assert_same_bits(got, model(a, b.T, c, alpha, beta))


def test_threads_keep_subnormals():
    for rows, inner in [(300, 300), (1, 2**20)]:
        a = np.full((rows, inner), 2.0**-74, np.float32)
        assert_same_bits(jo.matmul(a, a.T), np.full((rows, rows), inner * 2.0**-148, np.float32))


def test_the_order_shows_in_the_result():
    """Ones are lost on 2^24 while they share its chain, but a chain of their own counts."""
    x = np.ones(600, np.float32)
    x[0] = 2**24
    assert jo.matmul(x, np.ones_like(x)) == 2**24 + 600 - 256


def test_a_row_has_the_same_bits_alone_or_in_a_batch():
    a, b = random("float32", (64, 700)), random("float32", (700, 50), 1)
    whole = jo.matmul(a, b)
    assert_same_bits(jax.lax.map(lambda row: jo.matmul(row, b), a), whole)
    assert_same_bits(jax.lax.map(lambda column: jo.matmul(a, column), b.T).T, whole)
    assert_same_bits(jax.vmap(lambda row: jo.matmul(b.T, row))(a), whole)
    assert_same_bits(jo.matmul(a.reshape(4, 16, 700), b).reshape(64, 50), whole)
    assert_same_bits(jo.matmul(a[5], b[:, 7]), whole[5, 7])
    assert_same_bits(jo.gemm(a, b), whole)


ELSEWHERE = """
import os, sys
os.sched_setaffinity(0, map(int, sys.argv[1:]))
from concurrent.futures import ThreadPoolExecutor
import jax, jax_ops as jo
from support.helpers import assert_same_bits
from support.ordered_products import SHAPES, case, transposed

def check(dtype):
    cases = [case(dtype, *shape) for shape in SHAPES.values()]
    with jax.enable_x64():
        run = jax.jit(lambda pairs: [jo.matmul(a, b) for a, b in pairs])
        results = run([(a, right) for a, b, _ in cases for right in (b, transposed(b))])
    for index, got in enumerate(results):
        assert_same_bits(got, cases[index // 2][2])

with ThreadPoolExecutor(4) as pool:
    list(pool.map(check, ["float32", "float64", "complex64", "int16"]))
"""
CORES = sorted(os.sched_getaffinity(0))
ISAS = _native.available_isas()


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("isa", "cores", "threads"),
    [*((isa, CORES, 7) for isa in ISAS), (ISAS[-1], CORES[:1], 1)],
    ids=[*ISAS, "one thread"],
)
def test_each_instruction_set_and_thread_count(isa, cores, threads):
    """XLA takes the size of its pool from NPROC."""
    arguments = ["-c", ELSEWHERE, *map(str, cores)]
    done = run_python(*arguments, JAX_OPS_ISA=isa, NPROC=str(threads), JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr


def test_scratch_does_not_grow_with_the_operands():
    """A packed or widened copy of any large operand here would take 256 MiB."""
    script = """
import resource, numpy as np, jax_ops as jo

def run(size):
    line = jo.view(np.ones(1, np.float16))
    for rows, inner, columns in [(2**13, size, 8), (8, size, 2**13), (1, 2**13 * size, 1)]:
        a, b = line.broadcast_to((rows, inner)), line.broadcast_to((inner, columns))
        jo.matmul(a, b).block_until_ready()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

before = run(2**8)
assert run(2**13) - before < 64 * 1024
"""
    done = run_python("-c", script, NPROC="2", JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr
