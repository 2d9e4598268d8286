"""What the error bounds of `xlogy`, `betaln` and `jo.stats` leave unsaid."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax.scipy import stats as jax_stats

import jax_ops as jo
from jax_ops.core.registry import RECORDS
from jax_ops.stats import binom, nbinom, poisson
from support.helpers import FULL, assert_same_bits, assert_within_ulps

INF, NAN = np.inf, np.nan
f32 = np.float32


@pytest.mark.parametrize(
    ("function", "operands", "dtype", "want"),
    [
        (poisson.logpmf, (200300, 200000), f32, -7.247612294373368670867960),
        (poisson.logpmf, (8001000, 8000000), f32, -8.928974485532249538338273),
        (jax.grad(poisson.logpmf, 1), (200003, 200000), f32, 0.000015),
        (jax.grad(poisson.logpmf, 1), (0, 0), f32, -1),
        (jax.grad(jo.xlogy, 1), (0, 0), f32, 0),
        (jax.grad(jo.xlogy, 1), (0, 0), np.float64, 0),
        (binom.logpmf, (2040, 4000000, 0.0005), f32, -5.126634745337995220087363),
        (binom.logpmf, (12, 1e9, 1e-8), np.float64, -2.356193375733337885789676),
    ],
)
def test_cases_that_the_textbook_formula_gets_wrong(function, operands, dtype, want, x64):
    assert_within_ulps(function(*map(dtype, operands)), want, 1 if dtype == f32 else 16)


@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (jo.xlogy, [(0, 0, 0), (0, -1, 0), (0, INF, 0), (0, NAN, NAN), (2, 0, -INF), (2, -1, NAN)]),
        (jo.xlog1py, [(0, -1, 0), (0, -2, 0), (0, NAN, NAN), (-2, -1, INF), (2, -2, NAN)]),
        (jo.betaln, [(0, 1, INF), (0, 0, INF), (2, INF, -INF), (0, INF, NAN), (-0.5, 2, NAN)]),
        (
            poisson.logpmf,
            [
                *[(0, 0, 0), (0, 2, -2), (1, 0, -INF), (1, INF, -INF), (0, -1, NAN), (1, NAN, NAN)],
                *[(-1, 1, -INF), (0.5, 1, -INF), (INF, 1, -INF), (NAN, 1, NAN)],
            ],
        ),
        (
            binom.logpmf,
            [
                *[(0, 0, 0.3, 0), (0, 5, 0, 0), (5, 5, 1, 0), (1, 5, 0, -INF), (4, 5, 1, -INF)],
                *[(-1, 5, 0.3, -INF), (6, 5, 0.3, -INF), (1, 5, 1.5, NAN), (0, -1, 0.3, NAN)],
            ],
        ),
        (
            nbinom.logpmf,
            [
                *[(0, 2, 1, 0), (1, 2, 1, -INF), (1, 2, 0, -INF), (-1, 2, 0.3, -INF)],
                *[(INF, 2, 0.3, -INF), (1, 0, 0.3, NAN), (1, 2, -0.1, NAN), (1, INF, 0.3, NAN)],
            ],
        ),
    ],
)
def test_edge_values(function, rows):
    *operands, want = f32(rows).T
    assert_same_bits(function(*operands), want, operands)


@pytest.mark.parametrize("runs", ["ours", "twin"] if FULL else ["ours"])
@pytest.mark.parametrize(
    ("name", "operands", "slope", "curvature"),
    [
        ("xlogy", (0, 0.0), 0, 0),
        ("xlog1py", (0, -1.0), 0, 0),
        ("poisson_logpmf", (0, 0.0), -1, 0),
        ("poisson_logpmf", (-1, 0.0), 0, 0),
        ("binom_logpmf", (0, 4, 0.0), -4, -4),
        ("binom_logpmf", (4, 4, 1.0), 4, -4),
        ("binom_logpmf", (5, 4, 0.5), 0, 0),
        ("nbinom_logpmf", (0, 3, 1.0), 3, -3),
    ],
)
def test_derivatives_at_the_end_of_a_range(name, operands, slope, curvature, runs):
    last, op = len(operands) - 1, RECORDS[name]
    if runs == "ours":
        first = jax.grad(op.function, last)
    else:  # What a platform without our kernels runs.
        first = RECORDS[f"{name}_derivative_{'xyz'[last]}"].reference
    operands = [jnp.asarray(x) for x in operands]
    assert jax.jit(jax.value_and_grad(first, last))(*operands) == (slope, curvature)


@pytest.mark.parametrize(
    ("name", "operands"), [("poisson", (4, 2.5)), ("binom", (4, 9, 0.3)), ("nbinom", (4, 2.5, 0.3))]
)
@pytest.mark.slow
def test_hessians_in_every_operand_are_those_of_jax(name, operands, x64):
    def derivatives(module):
        def logpmf(x):
            return getattr(module, name).logpmf(*x[:-1], loc=x[-1])

        both = jax.jit(lambda x: (logpmf(x), jax.grad(logpmf)(x), jax.hessian(logpmf)(x)))
        return both(np.array([*operands, 1.0]))

    for ours, theirs in zip(derivatives(jo.stats), derivatives(jax_stats), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-14)


LONG = 2**24 + 4097  # No float32 holds it.
LONG_COUNTS = [
    (poisson.logpmf, [LONG], 2.0**24),
    (binom.logpmf, [LONG, 2**25 + 1], 0.5),
    (nbinom.logpmf, [LONG, 2**24 + 2], 0.5),
]


@pytest.mark.parametrize(
    ("dtype", "wrap"), [(f32, functools.partial(jo.fuse, strict=True)), (jnp.bfloat16, jax.jit)]
)
@pytest.mark.parametrize(("logpmf", "counts", "parameter"), LONG_COUNTS)
def test_an_integer_count_is_not_rounded(logpmf, counts, parameter, dtype, wrap):
    both = jax.jit(jax.value_and_grad(logpmf, len(counts)))
    got = wrap(both)(*np.int32(counts), dtype(parameter))
    with jax.enable_x64():
        want = both(*np.float64(counts), np.float64(parameter))
        assert both(*np.float64(f32(counts)), np.float64(parameter))[1] != want[1]
    for ours, exact in zip(got, want, strict=True):
        assert_same_bits(ours, f32(exact).astype(dtype))


def test_a_count_has_the_same_result_in_any_dtype():
    k, mu = np.arange(127), np.linspace(0.1, 300, 127).astype(np.float16)
    for dtype in (np.int8, np.uint16, np.int32):
        assert_same_bits(poisson.logpmf(k.astype(dtype), mu), poisson.logpmf(np.float16(k), mu))


@pytest.mark.parametrize(
    ("k", "loc"),
    [
        (np.int32(LONG + 3), LONG),
        (np.int32(LONG + 3), -1.0),
        (np.int32(LONG), LONG + 1),
        (np.uint8(2), 5),
        (np.uint8(250), -20),
        (np.int8(100), np.int8(-100)),
        (np.uint32(2**32 - 1), np.uint32(1)),
        (np.int32(2**31 - 1), -5),
        (f32(4.5), 1.5),
    ],
)
def test_loc_neither_rounds_nor_wraps(k, loc):
    difference = float(k) - float(loc)
    mu = f32(max(difference, 1) * 0.999)
    with jax.enable_x64():
        want = f32(poisson.logpmf(difference, np.float64(mu)))
    assert_same_bits(jax.jit(lambda k, mu: poisson.logpmf(k, mu, loc=loc))(k, mu), want)


def test_a_count_that_jax_would_cut_is_refused():
    with pytest.raises(OverflowError, match="binom_logpmf: a count is too large for int32"):
        binom.logpmf(3, np.array([2**32 + 5]), 0.5)


@pytest.mark.parametrize(
    ("name", "parameters"), [("poisson", (7.5,)), ("binom", (30, 0.2)), ("nbinom", (0.4, 0.1))]
)
def test_each_means_what_it_does_in_scipy(name, parameters, x64):
    k = np.arange(-2, 40)
    want = getattr(scipy.stats, name).logpmf(k, *parameters, loc=1)
    for stats in (jo.stats, jo.reference.stats) if FULL else [jo.stats]:
        got = jax.jit(getattr(stats, name).logpmf)(k, *parameters, 1)
        np.testing.assert_allclose(got, want, rtol=1e-13)
