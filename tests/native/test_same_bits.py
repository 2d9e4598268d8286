"""A result depends on the operand values alone."""

import os

import jax
import numpy as np
import pytest

from jax_ops import _native
from jax_ops.checks import digest, samples
from jax_ops.checks.catalog import ENTRIES
from jax_ops.core import dtypes
from jax_ops.core.counts import OF_COUNTS
from jax_ops.ops import OPS
from support.helpers import FULL, assert_same_bits, run_python

pytestmark = pytest.mark.usefixtures("x64")

CORES = sorted(os.sched_getaffinity(0))


@pytest.mark.parametrize("isa", _native.available_isas())
def test_each_instruction_set_gives_the_shipped_digests(isa):
    """A quick run checks each op once, and shares them out among the sets."""
    isas = _native.available_isas()
    names = list(ENTRIES) if FULL else list(ENTRIES)[isas.index(isa) :: len(isas)]
    command = ("-m", "jax_ops", "digest", "--op", *names)
    done = run_python(*command, JAX_OPS_ISA=isa, JAX_PLATFORMS="cpu")
    differing = [line for line in done.stdout.splitlines() if "DIFFERS" in line]
    assert done.returncode == 0, (differing, done.stderr)
    assert done.stdout.endswith(f", {isa}.\n")


def test_digests_are_shipped_for_just_the_ops_and_dtypes_that_exist():
    wanted = {name: {dtype.name for dtype in each.dtypes} for name, each in ENTRIES.items()}
    wanted["pow"] |= {f"{dtype.name}^int" for dtype in dtypes.INEXACT}
    for name in OF_COUNTS:
        wanted[name].add("float32^int")
    assert {name: set(hashes) for name, hashes in digest.shipped().items()} == wanted


@pytest.mark.sampled(5)
@pytest.mark.parametrize("op", OPS.values(), ids=str)
def test_position_neighbours_threads_and_jit_change_nothing(op):
    """Eagerly, on shuffled copies in a ragged array that is long enough for threads."""
    sample = {"bool", "int32", "float32", "float64", "complex64"}
    for dtype in (dtype for dtype in op.dtypes if FULL or dtype.name in sample):
        operands = digest.operands(op, dtype)
        count = len(operands[0])
        picks = np.random.default_rng(0).permutation(np.arange(150_001) % count)
        first_seen = np.unique(picks, return_index=True)[1]
        results = [np.asarray(x) for x in digest.results(op, [x[picks] for x in operands])]
        assert (
            digest.hash_of(x[first_seen] for x in results) == digest.shipped()[op.name][dtype.name]
        )
        for x in results:
            assert_same_bits(x, x[first_seen][picks])


@pytest.mark.parametrize("name", ["exp", "tan", "pow", "fmod", "erfinv", "gammaln", "digamma"])
def test_a_lone_element_gives_the_bits_that_it_does_in_a_batch(name):
    op = OPS[name]
    for dtype in (dtypes.FLOAT32, dtypes.FLOAT64):
        operands = samples.varied_operands(op, dtype, 500)
        one_by_one = jax.lax.map(lambda xs: op.function(*xs), operands)
        assert_same_bits(one_by_one, jax.vmap(op.function)(*operands), operands)


UNARY = [op for op in OPS.values() if op.arity == 1 and op.name != "astype"]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("op", UNARY, ids=str)
def test_the_shortcut_for_subnormals_changes_no_bit(op):
    """A block takes it if its first vector has a subnormal, and starts at a multiple of 64."""
    rng = np.random.default_rng(0)
    run = jax.jit(op.function)
    for dtype in set(op.dtypes) & {dtypes.FLOAT32, dtypes.FLOAT64}:
        count, width = 48 << (16 if FULL else 10), np.finfo(dtype).nmant
        steps = rng.integers(1, 2**width, count) >> rng.integers(0, width, count)
        x = steps.astype(f"i{dtype.itemsize}").view(dtype) * rng.choice([-1, 1], count).astype(
            dtype
        )
        x[::7] = rng.standard_normal(x[::7].size)
        behind_ones = np.pad(x.reshape(-1, 48), [(0, 0), (16, 0)], constant_values=1)
        assert_same_bits(run(x), np.asarray(run(behind_ones))[:, 16:].ravel(), [x])


SIXTEEN_THREADS = """
import os, sys
os.sched_setaffinity(0, map(int, sys.argv[1:]))
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np, jax_ops as jo
from jax_ops.checks import digest
from jax_ops.ops import OPS

x = np.linspace(-100, 100, 300_000, dtype=np.float32)  # exp reaches the subnormals.
pieces = np.concatenate([jo.exp(piece) for piece in np.split(x, 100)])  # Too short for threads.
both = jax.jit(lambda x: (jo.exp(x), jo.sin(x)))
halves = digest.operands(OPS["tanh"], np.dtype(np.float16))

def work(_):
    table = digest.hash_of(digest.results(OPS["tanh"], halves))  # All race to fill it.
    assert table == digest.shipped()["tanh"]["float16"]
    return all(np.array_equal(both(x)[0], pieces) for _ in range(30))

with ThreadPoolExecutor(16) as pool:
    assert all(pool.map(work, range(16)))
"""


@pytest.mark.parametrize("cores", [CORES[:1], CORES[:2]], ids=["one core", "two cores"])
def test_sixteen_threads_neither_hang_nor_change_a_bit(cores):
    done = run_python("-c", SIXTEEN_THREADS, *map(str, cores), timeout=300, JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr


def test_xla_still_flushes_after_a_call():
    """The handler gives the thread back in the floating-point mode that it came in."""
    tiny = np.full(8, 1e-20, np.float32)
    multiply = OPS["multiply"].function
    ours, theirs = jax.jit(lambda x: (multiply(x, x), multiply(x, 1) * x))(tiny)
    assert_same_bits(ours, tiny * tiny)
    assert_same_bits(theirs, jax.jit(lambda x: x * x)(tiny))


SIGN_READERS = {"copysign", "signbit"}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", sorted(OPS.keys() - SIGN_READERS))
def test_the_sign_of_a_nan_changes_no_number(name):
    """An earlier op's NaN is negative on x86-64, and positive elsewhere."""
    op = OPS[name]
    run = jax.jit(lambda xs: digest.results(op, xs))
    for dtype in set(op.dtypes) & set(dtypes.INEXACT if FULL else dtypes.COMPLEX[1:]):
        specials = map(samples.special_values, op.operand_dtypes(dtype))
        operands = [x.ravel() for x in np.meshgrid(*specials)]
        flipped = [x.copy() for x in operands]
        for parts in (x.view(x.real.dtype) for x in flipped if x.dtype == dtype):
            parts[np.isnan(parts)] = -np.nan
        for got, want in zip(run(flipped), run(operands), strict=True):
            assert_same_bits(got, want, operands)
