"""The values of reductions: against exact rationals, NumPy, and the order of `cumsum`."""

import itertools
import math
import os
from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jax_ops as jo
from jax_ops import _native
from jax_ops.checks import samples
from jax_ops.checks.accuracy.formats import format_of
from jax_ops.checks.accuracy.sums import ordered_cumsum, round_once, rounded_rows
from jax_ops.core import dtypes
from support.helpers import FULL, assert_same_bits, run_python
from support.random_views import chains

pytestmark = pytest.mark.usefixtures("x64")

F32, F64 = dtypes.FLOAT32, dtypes.FLOAT64
CORES = sorted(os.sched_getaffinity(0))


def sums_by_every_method(rows, dtype=None):
    """Each row's sum and mean: as rows, as columns, from a stepped view, and as segments."""
    spaced = np.repeat(rows[:, ::-1], 2, axis=1)
    ids = np.tile(np.arange(len(rows)), rows.shape[1])

    def run(rows, columns, spaced):
        calls = [(rows, 1), (columns, 0), (jo.view(spaced)[:, ::-2], 1)]
        sums, means = ([f(x, axis, dtype) for x, axis in calls] for f in (jo.sum, jo.mean))
        return sums + [jo.segment_sum(columns.ravel(), ids, len(rows))] * (dtype is None), means

    return jax.jit(run)(rows, rows.T, spaced)


def check_rows(rows, dtype=None):
    for results, mean in zip(sums_by_every_method(rows, dtype), (False, True), strict=True):
        wanted = rounded_rows(rows, np.dtype(dtype or rows.dtype), mean)
        for got in results:
            assert_same_bits(got, wanted)


def test_the_oracle_agrees_with_python():
    rows = samples.hard_terms(F64, 64, 9)[::8] * np.logspace(-320, 300, 8)[:, None]
    assert rounded_rows(rows, F64).tolist() == list(map(math.fsum, rows))
    for value in (Fraction(1, 3), Fraction(-7, 2**1076), Fraction(2**53 + 1), Fraction(10**308)):
        assert round_once(value, format_of(F64)) == float(value)


@pytest.mark.parametrize("dtype", dtypes.INEXACT, ids=str)
def test_hard_sums_and_means_are_rounded_once(dtype):
    shapes = [(1100, 2), (300, 4), (200, 7), (80, 41), (8, 4500)]
    for shape in shapes + [(5000, 3), (1100, 700), (8, 70_000)] * FULL:
        check_rows(samples.hard_terms(dtype, *shape))


PAIRS = [(a, b) for a, b in itertools.product(dtypes.ALL, dtypes.INEXACT) if a != b]


@pytest.mark.parametrize(("given", "wanted"), PAIRS[:: 1 if FULL else 9], ids=str)
def test_another_dtype_changes_only_the_rounding(given, wanted):
    check_rows(samples.hard_terms(given, 64, 19), wanted)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_long_integers_are_not_rounded_on_the_way(dtype):
    rows = np.array([[2**62 + 1, 2**9, 0], [2**62, 2**9, 0], [2**63 - 1, 2**63 - 1, 1]], dtype)
    if dtype == "int64":
        rows = np.vstack([rows, [2**63 - 1, -(2**63), 2], [2**63 - 1, 1 - 2**63, 0]])
    for wanted in (F32, F64):
        check_rows(np.tile(rows, (1, 64)), wanted)


HUGE = np.finfo(F64).max


@pytest.mark.parametrize(
    ("terms", "total"),
    [
        ([HUGE, HUGE, -HUGE], HUGE),
        ([HUGE, HUGE, -HUGE, -HUGE, 5e-324], 5e-324),
        ([HUGE, 2.0**970], np.inf),
        ([HUGE, 2.0**970, -5e-324], HUGE),
        ([-HUGE, -HUGE, np.inf], np.inf),
        ([np.inf, -np.inf], np.nan),
        ([1, 2**-53], 1),
        ([1, 2**-53, 5e-324], 1 + 2**-52),
        ([-0.0, -0.0], -0.0),
        ([-0.0, 0.0], 0.0),
        ([-1, 1], 0.0),
        ([], 0.0),
    ],
)
def test_edges(terms, total):
    terms = np.array(terms, F64)
    assert_same_bits(jo.sum(terms), np.float64(total))
    assert_same_bits(jo.segment_sum(terms, np.ones(terms.shape, int), 2), np.array([0.0, total]))


def test_a_mean_does_not_overflow_or_lose_its_sign():
    assert jo.mean(np.full(1000, HUGE)) == HUGE
    assert_same_bits(jo.mean(np.array([-5e-324, 0, 0])), np.float64(-0.0))


def extremum(name, x, axes):
    """NumPy's, with -0 below +0."""
    if x.dtype not in dtypes.FLOATS:
        return getattr(np, name)(x, axes)
    with np.errstate(invalid="ignore"):
        wide = x.astype(F64)
        value, sign = (getattr(np, name)(y, axes) for y in (wide, np.copysign(1, wide)))
        return np.asarray(np.copysign(value, sign)).astype(x.dtype)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", [d for d in dtypes.ALL if d not in dtypes.COMPLEX], ids=str)
def test_extrema_and_integer_sums(dtype):
    for shape in [(70, 3), (24, 5003)]:
        x = samples.hard_terms(dtype, *shape)
        for y, axis in [(x, 1), (x.T.copy(), 0)]:
            for name in ("max", "min"):
                assert_same_bits(getattr(jo, name)(y, axis), extremum(name, y, axis))
            if dtype not in dtypes.FLOATS:
                assert_same_bits(jo.sum(y, axis), y.sum(axis))
                assert_same_bits(jo.sum(y, axis, dtype), y.sum(axis, dtype))


@pytest.mark.parametrize("dtype", dtypes.ALL[1:], ids=str)
def test_cumsum_follows_its_order(dtype):
    for shape in [(700, 3), (70, 17), (9, 4400)] + [(600, 300), (2, 70_000)] * FULL:
        x = samples.hard_terms(dtype, *shape)
        wanted = ordered_cumsum(x)
        assert_same_bits(jo.cumsum(x, 1), wanted)
        assert_same_bits(jo.cumsum(x.T, 0), wanted.T)


def test_cumsum_is_monotonic_and_the_same_on_any_prefix():
    x = samples.uniform(F32, 0, 1, 70_001) ** 30
    whole = np.asarray(jo.cumsum(x))
    assert_same_bits(whole, ordered_cumsum(x))
    assert (np.diff(whole) >= 0).all()
    for length in (1, 16, 17, 256, 4097):
        assert_same_bits(jo.cumsum(x[:length]), whole[:length])


def check_view(base, make_view, picks, axes, ids):
    """`picks` says which element of the base each element of the view is."""
    seen = base.ravel()[picks]
    kept = [axis for axis in range(seen.ndim) if axis not in axes]
    count = math.prod(seen.shape[axis] for axis in axes)
    rows = seen.transpose([*kept, *axes]).reshape(*(seen.shape[axis] for axis in kept), count)
    checks = [(lambda v: jo.sum(v, axes), rounded_rows(rows, base.dtype))]
    if count and base.dtype not in dtypes.COMPLEX:
        checks += [(lambda v: jo.max(v, axes), extremum("max", seen, tuple(axes)))]
    if axes:
        scanned = np.moveaxis(ordered_cumsum(np.moveaxis(seen, axes[0], -1)), -1, axes[0])
        segments = [rounded_rows(np.moveaxis(seen[ids == i], 0, -1), base.dtype) for i in range(3)]
        checks += [(lambda v: jo.cumsum(v, axes[0]), scanned)]
        checks += [(lambda v: jo.segment_sum(v, ids, 3), np.stack(segments))]
    results = jax.jit(lambda base: [call(make_view(jo, base)) for call, _ in checks])(base)
    for got, (_, wanted) in zip(results, checks, strict=True):
        assert_same_bits(got, wanted)


def draw_and_check(data, shape, make_view, picks):
    dtype = np.dtype(data.draw(st.sampled_from(["float16", "float32", "float64", "complex64"])))
    kind, seed = data.draw(st.integers(0, 7)), data.draw(st.integers(0, 9))
    base = samples.hard_terms(dtype, kind + 1, math.prod(shape), seed)[-1].reshape(shape)
    order = data.draw(st.permutations(range(picks.ndim)))
    ids = np.random.default_rng(seed).integers(-1, 4, picks.shape[: 1 + seed % 2])
    check_view(base, make_view, picks, order[: data.draw(st.integers(0, picks.ndim))], ids)


@settings(max_examples=300 if FULL else 40)
@given(chains(), st.data())
def test_any_small_view(chain, data):
    base, make_view, seen = chain
    draw_and_check(data, base.shape, make_view, seen.astype(int))


@settings(max_examples=100 if FULL else 12)
@given(st.sampled_from([(3, 700, 5), (2, 9, 1100), (40, 3, 70), (1, 9000, 2)]), st.data())
def test_any_large_view(shape, data):
    slices = [slice(None), slice(None), slice(None, None, -1), slice(1, None), slice(None, None, 2)]
    key = tuple(data.draw(st.sampled_from(slices)) for _ in shape)
    order = data.draw(st.permutations(range(3)))
    picks = np.arange(math.prod(shape)).reshape(shape)[key].transpose(order)
    draw_and_check(data, shape, lambda m, x: m.view(x)[key].transpose(order), picks)


# Long enough for threads to share the outputs, and the terms of each.
THREADED = """
import os, sys
os.sched_setaffinity(0, map(int, sys.argv[2:]))
import jax, numpy as np, jax_ops as jo
from support.helpers import assert_same_bits
jax.config.update("jax_enable_x64", True)
for rows, sums, means, scans in np.load(sys.argv[1], allow_pickle=True).item().values():
    ids = np.tile(np.arange(len(rows)), rows.shape[1])
    pairs = [(jo.sum(rows, 1), sums), (jo.sum(rows.T, 0), sums), (jo.mean(rows.T, 0), means)]
    pairs += [(jo.segment_sum(rows.T.ravel(), ids, len(rows)), sums), (jo.cumsum(rows, 1), scans)]
    for got, wanted in pairs:
        assert_same_bits(got, wanted)
"""


@pytest.fixture(scope="module")
def long_cases(tmp_path_factory):
    cases = {}
    for dtype in (F32, F64):
        many = samples.hard_terms(dtype, 72, 4000)
        # Mostly zeros, so each thread meets a few hard terms.
        few = np.full((8, 140_000), -0.0, dtype)
        few[:, ::35] = many[:8]
        for rows, terms in [(many, many), (few, many[:8])]:
            sums = rounded_rows(terms, dtype)
            means = rounded_rows(rows, dtype, mean=True)
            cases[f"{dtype} {rows.shape}"] = (rows, sums, means, ordered_cumsum(rows))
    path = tmp_path_factory.mktemp("sums") / "cases.npy"
    np.save(path, cases)
    return path


@pytest.mark.sampled(3)
@pytest.mark.parametrize("cores", [CORES[:1], CORES], ids=["one core", "all cores"])
@pytest.mark.parametrize("isa", _native.available_isas())
def test_each_instruction_set_and_thread_count(isa, cores, long_cases):
    arguments = [str(long_cases), *map(str, cores)]
    done = run_python("-c", THREADED, *arguments, JAX_OPS_ISA=isa, JAX_PLATFORMS="cpu")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("width", "count"), [(1, 20), (3, 20), (1, 40_000), (17, 20), (33, 20)])
def test_segments_in_any_order_have_the_sums_of_their_rows(x64, dtype, width, count):
    """Short rows are scattered, by several threads if segments are few; long ones are sorted."""
    length = 8000 // width
    rows = samples.hard_terms(np.dtype(dtype), 16 * width, length).reshape(16, width, length)
    rows[0] = -0.0
    # The first three segments are each met by one thread alone. Most segments have no terms.
    segments = np.array([-1, count, *range(count - 1, 0, -(count // 20))][:16])[::-1]
    order = np.arange(16 * length)
    np.random.default_rng(0).shuffle(order[3 * length :])
    data, ids = rows.transpose(0, 2, 1).reshape(-1, width), segments.repeat(length)
    wanted = np.zeros((count, width), dtype)
    wanted[segments[:-2]] = jo.sum(rows[:-2], 2)
    assert_same_bits(jo.segment_sum(data[order], ids[order], count), wanted)
