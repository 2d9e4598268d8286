"""What the error bounds of `polygamma` and `zeta` leave unsaid."""

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax.scipy import special

import jax_ops as jo
from jax_ops.checks import samples
from jax_ops.checks.accuracy.arithmetic import MPFR, precision
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.core import dtypes
from jax_ops.ops import OPS
from support.helpers import FULL, assert_same_bits, float_work

pytestmark = pytest.mark.usefixtures("x64")
both_dtypes = pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)

INF, NAN = np.inf, np.nan


def exact(name, *operands):
    return DEFINITIONS[name].value(MPFR, *map(gmpy2.mpfr, operands))


def test_the_oracle_agrees_with_riemanns_function_and_with_plain_sums():
    with precision(128):
        for x in (1.001, 2, 7.5, 90):
            halves = (gmpy2.exp2(x) - 1) * gmpy2.zeta(x)
            assert abs(exact("zeta", x, 0.5) / halves - 1) < 2.0**-110
        for x, q in [(2, -0.3), (3, -4.5), (7, -2.49), (8, -30.9)]:
            head = sum((gmpy2.mpfr(q) + k) ** -x for k in range(40))
            plain = head + exact("zeta", x, gmpy2.mpfr(q) + 40)
            assert abs(exact("zeta", x, q) / plain - 1) < 2.0**-90
        for n in (0, 1, 2, 5):
            assert float(exact("polygamma", n, 2.5)) == pytest.approx(
                scipy.special.polygamma(n, 2.5), rel=1e-14
            )


@both_dtypes
def test_edge_values_of_polygamma(dtype):
    x = np.array([0.0, -0.0, -3, INF, -INF, NAN], dtype)
    odd, even = [INF, INF, INF, 0, NAN, NAN], [-INF, INF, NAN, -0.0, NAN, NAN]
    for n, want in [(1, odd), (3, odd), (41, odd), (2, even), (40, even), (1e30, even)]:
        assert_same_bits(jo.polygamma(dtype.type(n), x), np.array(want, dtype), [x])
    orders = np.array([-1, -2, 0.5, 2.5, INF, NAN], dtype)
    slope = jax.grad(jo.polygamma, 1)
    for function in (jo.polygamma, slope, jax.grad(slope, 1)):
        assert np.isnan(jax.vmap(function)(orders, np.full(6, 2, dtype))).all()


@both_dtypes
def test_edge_values_of_zeta(dtype):
    q = np.array([0.0, -0.0, -3, INF, -INF, NAN], dtype)
    for x, want in [
        (2, [INF, INF, INF, 0, NAN, NAN]),
        (3, [INF, -INF, NAN, 0, NAN, NAN]),
        (2.5, [INF, INF, NAN, 0, NAN, NAN]),
        (1, [INF, INF, INF, INF, INF, NAN]),
        (0.5, [NAN] * 6),
        (NAN, [NAN] * 6),
    ]:
        assert_same_bits(jo.zeta(dtype.type(x), q), np.array(want, dtype), [q])
    q = np.array([0.5, 1, 2], dtype)
    for x in (1e30, INF):
        assert_same_bits(jo.zeta(dtype.type(x), q), np.array([INF, 1, 0], dtype))
    assert np.isnan(jo.zeta(dtype.type(2.5), dtype.type(-0.5)))


@both_dtypes
def test_the_lowest_orders_are_digamma_and_its_derivative(dtype):
    (x,) = samples.varied_operands(OPS["digamma"], dtype, 300)
    assert_same_bits(jo.polygamma(0, x), jo.digamma(x), [x])
    assert_same_bits(jo.polygamma(1, x), jax.vmap(jax.grad(jo.digamma))(x), [x])


def test_jaxs_primitives_in_strict_mode_at_zero_and_infinity():
    """These are the values of jax 0.12.2. Older versions give NaN for some."""
    first, second = np.meshgrid([0.0, 1, 2, 3, INF], [0.0, -0.0, INF], indexing="ij")
    np.testing.assert_array_equal(
        jo.fuse(jax.lax.polygamma, strict=True)(first, second),
        [[-INF, -INF, INF], [INF, INF, 0], [NAN, NAN, 0], [INF, INF, 0], [NAN] * 3],
    )
    np.testing.assert_array_equal(
        jo.fuse(jax.lax.zeta, strict=True)(first, second),
        [[INF, INF, NAN], [INF] * 3, [INF, INF, 0], [NAN, NAN, 0], [NAN] * 3],
    )


def test_an_order_far_past_the_stated_range():
    """There the terms of zeta form a geometric series, to within 1 / n."""
    n = 2.0**50
    x = n / np.e
    with precision(200):
        first = gmpy2.exp(gmpy2.lngamma(n + 1) - (n + 1) * gmpy2.log(x))
        want = float(first / gmpy2.expm1(-(n + 1) / x))
    assert 0 < -want < INF
    np.testing.assert_allclose(jo.polygamma(n, x), want, rtol=1e-13)


def test_the_order_has_no_derivative():
    with pytest.raises(NotImplementedError, match=r"jax_ops\.polygamma: .* in the order n"):
        jax.grad(jo.polygamma)(2.0, 1.5)
    assert jax.grad(jo.polygamma, 1)(np.int32(2), 1.5) == jo.polygamma(3, 1.5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_the_derivative_of_zeta_in_x(dtype, tolerance):
    points = np.array([(1.001, 3), (1.5, 1e6), (2, 1), (3.5, 0.01), (12, 9), (18, 1.5)], dtype)
    with precision(300):
        step = gmpy2.exp2(-100)
        want = [
            float((exact("zeta", x + step, q) - exact("zeta", x, q)) / step)
            for x, q in points.tolist()
        ]
    slope = jax.jit(jax.vmap(jax.grad(jo.zeta)))
    np.testing.assert_allclose(slope(*points.T), want, rtol=tolerance)
    assert np.isnan(slope(dtype([0.5, 2]), dtype([1, -0.5]))).all()


DERIVATIVES = {
    "our gammaln": lambda x: jax.grad(jax.grad(jax.grad(jo.gammaln)))(x),
    "JAX's gammaln": lambda x: jax.grad(jax.grad(jax.grad(special.gammaln)))(x),
    "our zeta": lambda x: jax.hessian(jo.zeta, (0, 1))(x, x),
    "JAX's zeta": lambda x: jax.value_and_grad(special.zeta, 1)(x, x),
}


@pytest.mark.parametrize("name", [name for name in DERIVATIVES if FULL or "gammaln" in name])
def test_derivatives_run_in_strict_mode(name):
    function = DERIVATIVES[name]
    strict, x = jo.fuse(function, strict=True), jnp.float64(2.5)
    lines = strict.lower(x).as_text().splitlines()
    assert not float_work(
        "\n".join(line for line in lines if "<0x" not in line)
    )  # Those are empty.
    got, want = (jax.tree.leaves(f(x)) for f in (strict, jax.jit(function)))
    np.testing.assert_allclose(got, want, rtol=1e-12)
