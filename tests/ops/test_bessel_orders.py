"""What the error bounds of `ive` and `kve` leave unsaid."""

import math

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

import jax_ops as jo
from jax_ops.checks.accuracy.arithmetic import MPFR, precision
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.core import dtypes
from jax_ops.core.registry import RECORDS
from support.helpers import FULL, assert_same_bits, float_work

pytestmark = pytest.mark.usefixtures("x64")
both_ops = pytest.mark.parametrize("name", ["ive", "kve"])
SAMPLED_DTYPES = [dtypes.FLOAT32, dtypes.FLOAT64] if FULL else [dtypes.FLOAT32]
each_dtype = pytest.mark.parametrize("dtype", SAMPLED_DTYPES, ids=str)

INF, NAN = np.inf, np.nan


def grid(orders, arguments, dtype=np.float64):
    return [x.ravel().astype(dtype) for x in np.meshgrid(orders, arguments)]


def exact(name, v, x, order=0):
    """A derivative of the definition, by central differences."""

    def at(v, x):
        step = x * gmpy2.exp2(-40)
        values = (
            DEFINITIONS[name].value(MPFR, v, x + (order / 2 - k) * step) for k in range(order + 1)
        )
        total = sum((-1) ** k * math.comb(order, k) * y for k, y in enumerate(values))
        return float(total / step**order)

    with precision(100 + 100 * order):
        return np.array(list(map(at, MPFR.number(np.float64(v)), MPFR.number(np.float64(x)))))


def differentiated(function, order):
    for _ in range(order):
        function = jax.grad(function, 1)
    return jax.jit(jax.vmap(function))


@both_ops
def test_the_oracle_agrees_with_scipy(name):
    v, x = grid([-7.3, -2, 0, 0.5, 1, 31.7, 100], [0.2, 3, 45, 130, 400, 1e6])
    np.testing.assert_allclose(exact(name, v, x), getattr(scipy.special, name)(v, x), rtol=1e-12)


@each_dtype
def test_values_and_derivatives_at_zero(dtype):
    v = np.array([0, 0.5, 1, 1.5, 2, 3, -1, -2, -0.5, -1.5], dtype)
    zeros = np.array([0.0, -0.0] * 5, dtype)
    for order, want in enumerate(
        [
            [1, 0, 0, 0, 0, 0, 0, 0, INF, -INF],
            [-1, INF, 0.5, 0, 0, 0, 0.5, 0, -INF, INF],
            [1.5, -INF, -1, INF, 0.25, 0, -1, 0.25, INF, -INF],
        ]
    ):
        np.testing.assert_array_equal(differentiated(jo.ive, order)(v, zeros), want)
        np.testing.assert_array_equal(differentiated(jo.kve, order)(v, zeros), (-1) ** order * INF)


@both_ops
@each_dtype
def test_other_edge_values(name, dtype):
    v = np.array([0, -2.5, 100, 2, 2, 2, NAN, INF, -INF, 1e31], dtype)
    x = np.array([INF, INF, INF, -1, -INF, NAN, 1, 1, 0, 1e38], dtype)
    for order in range(3):
        got = differentiated(getattr(jo, name), order)(v, x)
        np.testing.assert_array_equal(got, [0] * 3 + [NAN] * 7)


@both_ops
def test_orders_past_the_stated_range(name):
    v = np.array([150.3, 511, 511, 2047.5, 2047.5, 1e6, 1e15])
    x = np.array([20, 300, 9000, 5000, 1e7, 1e11, 1e29])
    np.testing.assert_allclose(getattr(jo, name)(v, x), exact(name, v, x), rtol=1e-13)
    assert getattr(jo, name)(1e9, 1.0) == (0 if name == "ive" else INF)


@both_ops
@pytest.mark.parametrize(
    ("order", "tolerance"), [(2, 1e-10), (3, 1e-7), (4, 1e-4)] if FULL else [(3, 1e-7)]
)
def test_higher_derivatives_in_both_tails(name, order, tolerance):
    v, x = grid([0, 1e-20, 1, -2.5, 7.25, 100], [1e-15, 0.3, 19, 26, 1200, 1e8], np.float32)
    want, function = exact(name, v, x, order), differentiated(getattr(jo, name), order)
    np.testing.assert_allclose(function(np.float64(v), np.float64(x)), want, rtol=tolerance)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(function(v, x), np.float32(want), rtol=max(tolerance, 2e-7))


@both_ops
def test_a_derivative_that_cancellation_ruins_is_nan(name):
    v, x = grid([3.3, 100], [2, 25, 300, 1200, 2000])
    got = RECORDS[f"{name}_derivative_of_order"].function(v, x, 8)
    kept = ~np.isnan(got)
    assert 5 <= kept.sum() < len(got)
    np.testing.assert_allclose(got[kept], exact(name, v[kept], x[kept], 8), rtol=0.01)


@both_ops
@pytest.mark.parametrize("module", [jo, jo.reference], ids=["ours", "twin"])
def test_the_order_has_no_derivative(module, name):
    function = getattr(module, name)
    for differentiable in (function, jax.grad(function, 1)):
        with pytest.raises(NotImplementedError, match=rf"{name}: it has no derivative in"):
            jax.eval_shape(jax.grad(differentiable), 1.5, 2.0)


@pytest.mark.slow
@both_ops
def test_the_twins_in_the_tails_and_of_higher_derivatives(name):
    v, x = grid([0, 0.3, -0.5, -1.5, -2, 40], [0, 1e-25, 1e-5, 1, 1e3, 1e100, INF, -1])
    np.testing.assert_allclose(getattr(jo.reference, name)(v, x), getattr(jo, name)(v, x), 1e-11)
    higher = RECORDS[f"{name}_derivative_of_order"]
    operands = *grid([0, 2.5], [0.5, 6]), np.array([2.0, 3, 3, 2])
    np.testing.assert_allclose(higher.reference(*operands), higher.function(*operands), 1e-9)


def matern(order, distance):
    x = jnp.sqrt(2 * order) * distance
    return 2 ** (1 - order) / math.gamma(order) * x**order * jnp.exp(-x) * jo.kve(order, x)


def test_a_matern_kernel_and_its_curvature_in_strict_mode():
    def closed_form(r):
        return (1 + 5**0.5 * r + 5 * r * r / 3) * jnp.exp(-(5**0.5) * r)

    def with_curvature(kernel):
        return jax.vmap(lambda r: jnp.stack([kernel(r), jax.grad(jax.grad(kernel))(r)]))

    distances = np.geomspace(0.01, 100, 30)
    strict = jo.fuse(with_curvature(lambda r: matern(2.5, r)), strict=True)
    assert not float_work(strict.lower(distances).as_text())
    want = jax.jit(with_curvature(closed_form))(distances)
    np.testing.assert_allclose(strict(distances), want, rtol=1e-10)


def test_the_variance_of_a_concentrated_von_mises_fisher_in_float32():
    """On the sphere it is 1 / k^2 - 1 / sinh(k)^2: the curvature of the log-normaliser."""

    def log_normaliser(k):
        return jo.log(jo.ive(0.5, k)) - 0.5 * jo.log(k) + k

    variance = jax.jit(jax.vmap(jax.hessian(log_normaliser)))
    k = np.float32([1, 10, 1e3, 1e6])
    want = np.float64(k) ** -2 - np.sinh(np.float64(k).clip(max=100)) ** -2
    np.testing.assert_allclose(variance(k), want, rtol=1e-5)


@both_ops
def test_an_integer_order_is_promoted(name):
    x = np.float32([0.5, 30])
    assert_same_bits(getattr(jo, name)(np.int8([3, -3]), x), getattr(jo, name)(3.0, x))


@pytest.mark.parametrize(("name", "limit"), [("ive", 0), ("kve", np.inf)])
def test_the_twin_ends_for_a_tiny_order_at_zero(name, limit):
    """Its integrand then decays over some 10^31 nodes."""
    assert getattr(jo.reference, name)(np.float32(1e-30), np.float32(0)) == limit
