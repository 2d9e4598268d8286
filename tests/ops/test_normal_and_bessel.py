"""What the error bounds of the normal and Bessel functions leave unsaid."""

import jax
import mpmath
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks.accuracy.arithmetic import MPFR, precision
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.core import dtypes
from support.helpers import FULL, assert_same_bits, float_work

pytestmark = pytest.mark.usefixtures("x64")

INF, NAN = np.inf, np.nan

IN_MPMATH = {
    "erfcx": lambda x: mpmath.exp(x * x) * mpmath.erfc(x),
    "ndtr": mpmath.ncdf,
    "log_ndtr": lambda x: mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x)),
    "ndtri": lambda p: mpmath.sqrt(2) * mpmath.erfinv(2 * p - 1),
    "i0e": lambda x: mpmath.besseli(0, x) * mpmath.exp(-abs(x)),
    "i1e": lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)),
}

# On both sides of each point where a second derivative changes its formula, and far beyond.
_SIZES = [1e-6, 0.03, 0.04, 0.24, 0.26, 2, 15.5, 16.5, 99, 101, 1e6]
POINTS = {
    "erfcx": [-5, -0.5, 0, 1, 5.9, 6.1, 19.5, 20.5, 1e3, 1e7],
    "ndtr": [-9, -2, 0.5, 3],
    "log_ndtr": [-1e7, -1e3, -30.5, -29.5, -9.1, -8.9, -1, 0, 2, 9],
    "ndtri": [1e-9, 0.01, 0.4, 0.999],
    "i0e": [*_SIZES, -3],
    "i1e": [*_SIZES, -3],
}


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
def test_edge_values(dtype):
    ln2 = np.log(2)
    x = np.array([0.0, -0.0, INF, -INF, NAN], dtype)
    for function, want in (
        (jo.erfcx, [1, 1, 0, INF, NAN]),
        (jo.ndtr, [0.5, 0.5, 1, 0, NAN]),
        (jo.log_ndtr, [-ln2, -ln2, -0.0, -INF, NAN]),
        (jo.ndtri, [-INF, -INF, NAN, NAN, NAN]),
        (jo.i0e, [1, 1, 0, 0, NAN]),
        (jo.i1e, [0.0, -0.0, 0.0, -0.0, NAN]),
        (jax.vmap(jax.grad(jo.i0e)), [0, 0, -0.0, 0, NAN]),
        (jax.vmap(jax.grad(jo.i1e)), [0.5, 0.5, -0.0, -0.0, NAN]),
    ):
        assert_same_bits(function(x), np.array(want, dtype), [x])
    assert_same_bits(jo.ndtri(np.array([0.5, 1, 1.5], dtype)), np.array([0, INF, NAN], dtype))


@pytest.mark.parametrize(
    ("function", "x", "want", "ulps"),
    [
        (jo.i0e, np.float32(3), 0.2430003541618253984726128, 0.5),
        (jo.i1e, np.float32(3), 0.1968267132973008536307448, 0.5),
        (jax.grad(jo.i0e), np.float32(5000), -5.642319057027533577606547e-7, 4),
        (jax.grad(jo.i0e), np.float64(1e6), -1.994712150024640409135951e-10, 4),
    ],
)
def test_reported_values(function, x, want, ulps):
    assert abs(float(function(x)) - want) <= ulps * float(np.spacing(x.dtype.type(abs(want))))


@pytest.mark.parametrize("name", IN_MPMATH)
def test_the_oracle_agrees_with_mpmath(name):
    definition = DEFINITIONS[name]
    with precision(128), mpmath.workprec(200), np.errstate(all="ignore"):
        x = MPFR.number(np.array(POINTS[name], float))
        for order, formula in enumerate([definition.value, *definition.partials]):
            for point, got in zip(POINTS[name], formula(MPFR, x), strict=True):
                want = mpmath.diff(IN_MPMATH[name], point, order)
                assert abs(mpmath.mpf(str(got)) / want - 1) < 2.0**-100, (order, point)


@pytest.mark.parametrize("order", [2, 3] if FULL else [2])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("name", IN_MPMATH)
def test_higher_derivatives_do_not_cancel(name, dtype, tolerance, order):
    x, function = np.array(POINTS[name], dtype), getattr(jo, name)
    for _ in range(order):
        function = jax.grad(function)
    lowered = jax.jit(jax.vmap(function)).lower(x)
    with mpmath.workprec(120):
        want = [float(mpmath.diff(IN_MPMATH[name], point, order)) for point in x.tolist()]
    np.testing.assert_allclose(lowered.compile()(x), want, rtol=tolerance * 100 ** (order - 2))
    assert float_work(lowered.as_text()) <= {"add"}  # JAX itself adds up cotangents.


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", IN_MPMATH)
def test_result_does_not_depend_on_neighbours(name, dtype):
    sizes = [0, 1e-40, 1e-20, 1e-6, 0.3, 0.5, 0.9, 5, 26, 28.7, 35, 41, 1e9, 1e30, INF, NAN]
    x = np.random.default_rng(0).permutation(np.array([*sizes, *np.negative(sizes)], dtype))
    function = jax.jit(jax.vmap(jax.value_and_grad(getattr(jo, name))))
    mixed, alone = function(np.tile(x, 16)), function(np.repeat(x, 16))
    for got, want in zip(mixed, alone, strict=True):
        assert_same_bits(np.asarray(got)[: x.size], np.asarray(want)[::16], [x])


def test_strict_mode_uses_our_bessel_functions():
    x = np.linspace(-40, 40, 101, dtype=np.float32)
    got = jo.fuse(lambda x: (jax.lax.bessel_i0e(x), jax.lax.bessel_i1e(x)), strict=True)(x)
    assert_same_bits(got, [jo.i0e(x), jo.i1e(x)])
