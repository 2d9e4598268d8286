"""What the error bounds of `gammainc`, `gammaincc` and `betainc` leave unsaid."""

import itertools
import math

import gmpy2
import jax
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.checks.accuracy.arithmetic import MPFR, precision
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import FULL, assert_same_bits, assert_within_ulps

pytestmark = pytest.mark.usefixtures("x64")

INF, NAN = np.inf, np.nan
f32, f64 = np.float32, np.float64
NAMES = ["gammainc", "gammaincc", "betainc"]


# The operand that is differentiated comes before the result.
@pytest.mark.parametrize(
    ("name", "operands", "dtype", "argument", "want"),
    [
        ("betainc", (2.5, 0.5, 0.7), f32, 0, -0.09892002778677266332690677),
        ("betainc", (4, 6, 0.3), f64, 1, 0.07883635987353603006274253),
        ("betainc", (2000, 3000, 0.395), f32, None, 0.2355320986494843328693683),
        ("betainc", (1e5, 1e5, 0.499), f64, None, 0.1855467445575567546504493),
        ("betainc", (3, 4, 0.4), f32, None, 0.4556800123596191406249985),
        ("gammainc", (2.5, INF), f32, 0, 0),
        ("gammainc", (500, 490), f32, None, 0.3316732636887788189144276),
        ("gammainc", (50000, 49900), f32, None, 0.3277909932408621046734987),
        ("gammainc", (8000, 7950), f32, 0, -0.003824615013078124519672720),
        ("gammainc", (40, 38), f32, 0, -0.06157565466210136177591254),
        ("gammaincc", (300, 380), f32, None, 0.000009298762396843559263326384),
        ("gammaincc", (1e-4, 0.5), f32, None, 0.00005598029154314646606951571),
    ],
)
def test_cases_that_libraries_get_wrong(name, operands, dtype, argument, want):
    """These values come from mpmath, so they check our oracle too."""
    operands, definition = [dtype(x) for x in operands], DEFINITIONS[name]
    function, formula = getattr(jo, name), definition.value
    if argument is not None:
        function, formula = jax.grad(function, argument), definition.partials[argument]
    assert_within_ulps(jax.jit(function)(*operands), want, 1 if dtype == f32 else 32)
    assert_within_ulps(f64(formula(MPFR, *MPFR.number(f64(operands)))), want, 1)


def test_the_oracle_agrees_with_mpfr_and_with_binomial_sums():
    def assert_near(name, operands, want):
        assert abs(DEFINITIONS[name].value(MPFR, *operands) / want - 1) < 2.0**-66

    with precision(300):
        for a, x in MPFR.number(list(itertools.product([1e-9, 0.3, 7.5, 40], [1e-3, 1.2, 45]))):
            upper = gmpy2.gamma_inc(a, x) / gmpy2.gamma(a)
            assert_near("gammaincc", [a, x], upper)
            if a < 40:
                assert_near("gammainc", [a, x], 1 - upper)
        for a, b, x in itertools.product([1, 9, 300], [2, 250], MPFR.number([1e-3, 0.5, 0.98])):
            n = a + b - 1
            terms = (math.comb(n, k) * x**k * (1 - x) ** (n - k) for k in range(a, n + 1))
            assert_near("betainc", MPFR.number([a, b, x]), sum(terms))


@pytest.mark.parametrize("dtype", [f32, f64])
def test_edge_values(dtype):
    rows = [(2, 0, 0), (2, INF, 1), (0, 0.5, 1), (0, 9, 1), (INF, 3, 0), (0, 0, NAN)]
    rows += [(INF, INF, NAN), (-1, 1, NAN), (1, -1, NAN), (NAN, 0, NAN), (1, NAN, NAN)]
    a, x, want = dtype(rows).T
    assert_same_bits(jo.gammainc(a, x), want, [a, x])
    assert_same_bits(jo.gammaincc(a=a, x=x), 1 - want, [a, x])
    rows = [(2, 3, 0, 0), (2, 3, 1, 1), (0, 3, 0.1, 1), (0, 3, 0.9, 1), (2, 0, 0.1, 0)]
    rows += [(2, 0, 0.9, 0), (2, INF, 0.1, 1), (INF, 3, 0.9, 0), (0, 0, 0.5, NAN)]
    rows += [(INF, INF, 0.5, NAN), (2, 3, 1.5, NAN), (2, 3, -0.5, NAN), (-2, 3, 0.5, NAN)]
    *operands, want = dtype(rows).T
    assert_same_bits(jo.betainc(*operands), want, operands)


def test_past_the_stated_domain_they_are_still_right():
    """There the distributions are normal, to within 1 / sqrt(a)."""
    a, z = np.array([[2.0**70], [2.0**90]]), np.array([-8, -2, 0, 0.5, 4])
    want = np.broadcast_to([math.erfc(-x / math.sqrt(2)) / 2 for x in z], (2, 5))
    np.testing.assert_allclose(jo.gammainc(a, a + z * np.sqrt(a)), want, rtol=1e-8)
    np.testing.assert_allclose(jo.betainc(2 * a, 2 * a, 0.5 + z / 4 / np.sqrt(a)), want, rtol=1e-8)
    np.testing.assert_allclose(jo.gammainc(1e300, f64([1, 9e299, 1e300, 1e308])), [0, 0, 0.5, 1])
    np.testing.assert_allclose(jo.betainc(3, 1e300, 2e-300), jo.gammainc(3, 2.0), rtol=1e-14)
    in_a = jax.grad(jo.betainc)(0.5, 2.0**100, 1.6 * 2.0**-100)
    np.testing.assert_allclose(in_a, jax.grad(jo.gammainc)(0.5, 1.6), rtol=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_every_lane_converges_and_ignores_its_neighbours(name):
    op = OPS[name]
    operands = samples.distribution_operands(op, dtypes.FLOAT64, 200_000 if FULL else 4000)
    both = jax.jit(jax.vmap(jax.value_and_grad(op.function, range(op.arity - 1))))
    order = np.argsort(operands[0])
    shuffled, in_order = both(*operands), both(*(x[order] for x in operands))
    for got, want in zip(jax.tree.leaves(in_order), jax.tree.leaves(shuffled), strict=True):
        assert not np.isnan(got).any()
        assert_same_bits(got, np.asarray(want)[order])


GAMMA_POINTS = [(3, 2.5), (0.5, 1e-4), (1e-3, 1e-9), (0.02, 5), (40, 3), (7, 90), (1e6, 1.001e6)]
BETA_POINTS = [(3, 4, 0.3), (0.5, 0.5, 0.999), (0.01, 0.02, 0.3), (1e-3, 900, 1e-9)]
BETA_POINTS += [(500, 0.5, 0.99), (30, 9, 0.01), (2e5, 3e5, 0.401)]


@pytest.mark.parametrize("name", NAMES if FULL else NAMES[1:])
def test_hessians_are_the_slopes_of_the_exact_gradients(name):
    points = f32(BETA_POINTS if name == "betainc" else GAMMA_POINTS)
    with precision(200):
        rows, step = MPFR.number(f64(points.T)), gmpy2.exp2(-30)
        shifts = [rows * step * unit[:, None] for unit in np.eye(len(rows))]
        want = f64(
            [
                [(f(MPFR, *(rows + h)) - f(MPFR, *(rows - h))) / (2 * sum(h)) for h in shifts]
                for f in DEFINITIONS[name].partials
            ]
        )
    hessians = jax.jit(jax.vmap(jax.hessian(lambda x: OPS[name].function(*x)), out_axes=-1))
    np.testing.assert_allclose(hessians(f64(points)), want, rtol=1e-8)
    if FULL:
        np.testing.assert_allclose(hessians(points), want, rtol=5e-3, atol=1e-44)


def test_second_derivatives_at_the_ends():
    in_x = jax.jit(jax.vmap(jax.hessian(jo.gammainc, 1), (0, None)))
    np.testing.assert_array_equal(in_x(f64([1, 1.5, 2, 3]), 0.0), [-1, INF, 1, 0])
    in_x = jax.jit(jax.vmap(jax.hessian(jo.betainc, 2), (None, None, 0)))
    np.testing.assert_allclose(in_x(2.0, 2.0, f64([0, 1])), [6, -6])
    in_a = jax.jit(jax.vmap(jax.hessian(jo.gammainc), (None, 0)))
    np.testing.assert_array_equal(in_a(2.5, f64([0, INF])), [0, 0])


@pytest.mark.slow
def test_second_derivatives_take_views_that_broadcast():
    def total(operands):
        return jo.gammainc(*operands(np.linspace(1, 4, 6))).sum()

    def curvature(make):
        return jax.jit(jax.hessian(lambda a: total(lambda x: (make(a)[:, None], make(x)[::2]))))

    a = f64([0.5, 3])
    assert_same_bits(curvature(jo.view)(a), curvature(jax.numpy.asarray)(a))
