"""Each way of computing a segment sum gives the same bits, in memory that suits the job."""

import math

import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.core import dtypes
from support.helpers import FULL, assert_same_bits, run_python

pytestmark = pytest.mark.usefixtures("x64")

# The segments that have terms, the terms of each, the length of a row, and all the segments.
SHAPES = {
    "one accumulator each": (64, 40, 1, 70),
    "few terms": (40, 5, 1, 3_000_000),
    "few short rows": (40, 5, 3, 400_000),
    "one term each": (3000, 1, 1, 20_000),
    "one crowded range": (4000, 3, 2, 600_000),
    "rows of a few vectors": (300, 3, 18, 310),
    "few long rows": (40, 5, 129, 10_000),
    "long rows": (300, 3, 129, 310),
    "many terms": (180_000, 3, 1, 2_100_000),
    "many short rows": (30_000, 2, 11, 200_000),
    "more accumulators than the cache holds": (30_000, 5, 1, 70_000),
    "likewise, for short rows": (10_000, 3, 3, 30_000),
    "long segments": (16, 9000, 1, 20),
}


def spread_out(dtype, used, length, width, count, crowded=False):
    """Shuffled rows of hard terms with their ids, and the sums. Two more segments drop out."""
    rng = np.random.default_rng(0)
    distinct = min(used + 2, 1001)
    terms = samples.hard_terms(dtype, distinct * width, length).reshape(distinct, width, length)
    terms = terms[np.arange(used + 2) % distinct]
    inner = 1 + rng.choice(used if crowded else count - 2, used - 2, replace=False)
    segments = np.array([0, count - 1, *inner, -1, count])
    wanted = np.zeros((count, width), dtype)
    wanted[segments[:used]] = jo.sum(terms[:used], 2, dtype)
    order = rng.permutation((used + 2) * length)
    data = terms.transpose(0, 2, 1).reshape(-1, width)
    return data[order], segments.repeat(length)[order], wanted


@pytest.mark.sampled(4)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_method_gives_the_sums_of_the_rows(dtype, shape):
    is_sampled = dtype.name in ("float32", "float64") or shape in ("few terms", "few short rows")
    used, length, width, count = SHAPES[shape]
    if not (FULL or is_sampled):
        used, count = min(used, 100), min(count, 500)
    data, ids, wanted = spread_out(dtype, used, length, width, count, "crowded" in shape)
    ids = ids.astype(np.int64 if dtype.itemsize == 8 else np.int32)
    assert_same_bits(jo.segment_sum(data, ids, count), wanted)


@pytest.mark.parametrize("width", [1, 3, 33])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_in_doubt_are_exact_among_many_segments(dtype, width):
    terms = np.array([2.0**100, 2.0**-100, 1, -(2.0**100), 2.0**40, -1, -(2.0**40)], dtype)
    segments = np.array([5, 70_000, 70_001, 199_999])
    scales = np.arange(1, 1 + width, dtype=dtype)
    data = np.tile(terms, len(segments))[:, None] * scales
    wanted = np.zeros((200_000, width), dtype)
    wanted[segments] = math.fsum(terms) * scales
    reversed_view = jo.view(data[::-1, ::-1].copy())[::-1, ::-1]
    assert_same_bits(jo.segment_sum(reversed_view, segments.repeat(len(terms)), 200_000), wanted)


@pytest.mark.parametrize("count", [4, 100_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_a_sum_of_negative_zeros_is_negative_zero(dtype, count):
    data, ids = np.array([-0.0, -0.0, 1, -1, -0.0, 0], dtype), np.array([0, 0, 1, 1, 3, 3])
    wanted = np.zeros(count, dtype)
    wanted[0] = -0.0
    assert_same_bits(jo.segment_sum(data, ids, count), wanted)


def crowded_terms(kind, dtype, shape):
    """Terms for segments so long that they are added on a grid, or leave it in some way."""
    rng = np.random.default_rng(1)
    terms = rng.normal(size=shape)
    position = np.linspace(0, 1, shape[0])[:, None]
    rare = rng.random(shape) < 0.001
    info = np.finfo(dtype)
    match kind:
        case "all near the largest":
            terms = 2 - np.abs(terms) / 1000
        case "growing":
            terms = np.abs(terms) * 2 ** (60 * position)
        case "shrinking":
            terms *= 2 ** (-60 * position)
        case "a step up":
            terms = (2 - np.abs(terms) / 1000) * np.where(position < 0.02, 1, 40)
        case "of many sizes":
            terms *= 2 ** rng.uniform(-40, 40, shape)
        case "a few tiny":
            terms[rare] *= 2.0**-70
        case "a few huge":
            terms[rare] *= float(info.max) / 2**12
        case "subnormal":
            terms *= float(info.smallest_normal) / 16
    return terms.astype(dtype)


@pytest.mark.parametrize("width", [1, 3, 8])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "kind",
    [
        "normal",
        "all near the largest",
        "growing",
        "shrinking",
        "a step up",
        "of many sizes",
        "a few tiny",
        "a few huge",
        "subnormal",
    ],
)
def test_long_segments_cancel_exactly(kind, dtype, width):
    """Every term comes again with the other sign, so one lost bit would be the whole result."""
    terms = crowded_terms(kind, dtype, (40_001, width))
    rng = np.random.default_rng(2)
    ids = np.where(rng.random(len(terms)) < 0.9, 3, rng.integers(-1, 21, len(terms)))
    order = rng.permutation(len(terms))
    data = np.concatenate([terms, -terms[order], terms[:500]])
    all_ids = np.concatenate([ids, ids[order], ids[:500]])
    wanted = np.zeros((20, width), dtype)
    for segment in range(20):
        columns = terms[:500][ids[:500] == segment].T
        wanted[segment] = jo.sum(columns, 1)
    assert_same_bits(jo.segment_sum(data, all_ids, 20), wanted)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zeros_and_infinities_among_long_segments(dtype):
    data, ids = np.ones(9000, dtype), np.zeros(9000, np.int32)
    special = [(1, -0.0), (2, -0.0), (2, 0), (3, 1), (3, -1), (3, -0.0), (4, np.nan), (9, np.nan)]
    special += [(5, np.inf), (5, 1), (6, np.inf), (6, -np.inf)]
    ids[::750], data[::750] = zip(*special, strict=True)
    wanted = np.array([8988, -0.0, 0, 0, np.nan, np.inf, np.nan, 0], dtype)
    assert_same_bits(jo.segment_sum(data, ids, 8), wanted)


@pytest.mark.parametrize("width", [1, 129])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_every_id_may_be_out_of_range(dtype, width):
    got = jo.segment_sum(np.ones((2, width), dtype), np.array([-1, 2**40]), 10_000)
    assert_same_bits(got, np.zeros((10_000, width), dtype))


PEAK_MEMORY = """
import jax, jax.numpy as jnp, numpy as np, jax_ops as jo

def mebibytes(field):
    line = next(line for line in open("/proc/self/status") if line.startswith(field))
    return int(line.split()[1]) / 1024

RESULT_BYTES = 2**26
IN_DOUBT = [2.0**100, 1, 2.0**-100, -(2.0**100), -1]
for dtype, width in [("int8", 1), ("int8", 129), ("bfloat16", 1), ("bfloat16", 33), ("float32", 1)]:
    count = RESULT_BYTES // (width * jnp.dtype(dtype).itemsize)
    terms = np.array(IN_DOUBT if "float" in dtype else [1] * 5)
    data = jnp.asarray(np.repeat(terms[:, None], width, 1), dtype)
    ids = jnp.full(5, count - 1)
    add_up = jax.jit(lambda data, ids: jo.segment_sum(data, ids, count)).lower(data, ids).compile()
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # The peak starts again from the present size.
    before = mebibytes("VmRSS")
    add_up(data, ids).block_until_ready()
    print((mebibytes("VmHWM") - before) / (RESULT_BYTES / 2**20))
"""


def test_few_terms_need_little_memory_beside_their_result():
    done = run_python("-c", PEAK_MEMORY, JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr
    ratios = [float(line) for line in done.stdout.split()]
    assert len(ratios) == 5
    assert 0.9 < max(ratios) < 1.25, ratios
