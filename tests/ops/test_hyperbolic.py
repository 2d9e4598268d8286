"""What is particular to the hyperbolic functions: monotonic tanh, overflow, and the tails."""

import jax
import numpy as np
import pytest

import jax_ops as jo

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, np.int32), (np.float64, np.int64)])
def test_tanh_is_monotonic(dtype, bits):
    # Runs of neighbours: at random, at the seams of the reduction, and where the result steps to 1.
    starts = [
        np.random.default_rng(0).uniform(0, 20, 300),
        np.geomspace(1e-12, 1, 300),
        (np.arange(58) + 0.5) * np.log(2) / 2,
        np.log(2 / ((np.arange(100) + 0.5) * np.finfo(dtype).epsneg) - 1) / 2,
    ]
    middles = np.concatenate(starts).astype(dtype).view(bits)
    x = np.sort((middles[:, None] + np.arange(-200, 200, dtype=bits)).ravel()).view(dtype)
    y = np.asarray(jo.tanh(x))
    assert np.all(np.diff(y) >= 0)
    assert y[-1] == 1


@pytest.mark.parametrize("function", [jo.sinh, jo.cosh])
@pytest.mark.parametrize("last", [np.float32(89.415985), np.float64(710.4758600739439)])
def test_overflow_comes_later_than_that_of_exp(function, last):
    assert np.isfinite(function(last))
    assert np.isposinf(function(np.nextafter(last, np.inf)))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [jo.tanh, jo.asinh, jo.acosh])
def test_higher_derivatives_vanish_in_the_tail(function, dtype):
    x = np.array([np.finfo(dtype).max, np.inf], dtype)
    second = jax.grad(jax.grad(function))
    assert not np.any(jax.vmap(second)(x))
    assert not np.any(jax.vmap(jax.grad(second))(x))
