"""What the error bounds of `gammaln` and `digamma` leave unsaid."""

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks.accuracy import oracle, ulp
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.checks.accuracy.formats import format_of
from jax_ops.core import dtypes
from support.helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("x64")

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", [d for d in dtypes.FLOATS if format_of(d).has_infinity], ids=str)
def test_edge_values(dtype):
    lowest = float(jnp.finfo(dtype).min)
    x = np.array([0.0, -0.0, -1, -2, lowest, INF, -INF, NAN]).astype(dtype)
    for function, want in (
        (jo.gammaln, [INF, INF, INF, INF, INF, INF, INF, NAN]),
        (jo.digamma, [-INF, INF, NAN, NAN, NAN, INF, NAN, NAN]),
        (jax.vmap(jax.grad(jo.digamma)), [INF, INF, INF, INF, INF, 0, NAN, NAN]),
    ):
        assert_same_bits(function(x), np.array(want).astype(dtype), [x])


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_gammaln_of_one_and_two_is_zero(dtype):
    assert_same_bits(jo.gammaln(np.array([1, 2], dtype)), np.zeros(2, dtype))


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize(
    ("name", "zero"), [("gammaln", 1.0), ("gammaln", 2.0), ("digamma", 1.4616321449683623)]
)
def test_error_is_relative_beside_the_positive_zeros(name, zero, dtype):
    format = format_of(dtype)
    steps = np.floor(1.5 ** np.arange(-1, 1.6 * format.precision))
    x = format.step(format.round(np.array(zero)), np.concatenate([steps, -steps]))
    got = np.asarray(getattr(jo, name)(x.astype(dtype)), np.float64)
    errors = ulp.ulp_error(got, oracle.decide(DEFINITIONS[name].value, format, x[None]))
    assert errors.max() <= (4 if format.bits == 64 else 1)


@pytest.mark.parametrize("order", [2, 3])
def test_higher_derivatives_on_both_sides_of_zero(order):
    x = np.array([-1000.5, -100.25, -20.9, -0.5, -0.01, 0.01, 0.5, 3, 1000])
    function = jo.digamma
    for _ in range(order):
        function = jax.grad(function)
    with gmpy2.context(precision=400):
        step = gmpy2.exp2(-80)
        weights = [(-1) ** (order - k) * gmpy2.comb(order, k) for k in range(order + 1)]
        want = [
            float(
                sum(w * gmpy2.digamma(at + k * step) for k, w in enumerate(weights)) / step**order
            )
            for at in x.tolist()
        ]
    np.testing.assert_allclose(jax.jit(jax.vmap(function))(x), want, rtol=1e-10)
