"""`random.gamma` and `random.poisson` in strict mode."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import random
from scipy import special, stats

import jax_ops as jo
from forced import assert_like_jit
from support.helpers import assert_same_bits

strict = functools.partial(jo.fuse, strict=True)
KEY, COUNT = random.key(5), 20_000
SHAPES = np.array([0.02, 0.5, 1, 2.5, 40, 1e4])
RATES = np.float32([0.1, 3, 9.9, 10, 60, 5000])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gamma_follows_its_distribution(dtype, x64):
    logs, samples = strict(
        lambda: [draw(KEY, SHAPES, (COUNT, 6), dtype) for draw in (random.loggamma, random.gamma)]
    )()
    for shape, log_column, column in zip(
        SHAPES, np.float64(logs.T), np.float64(samples.T), strict=True
    ):
        assert stats.kstest(log_column, stats.loggamma(shape).cdf).pvalue > 1e-3
        if shape > 0.1:  # Smaller shapes underflow.
            assert stats.kstest(column, stats.gamma(shape).cdf).pvalue > 1e-3


def test_poisson_follows_its_distribution():
    counts = np.asarray(strict(lambda: random.poisson(KEY, RATES, (COUNT, 6)))())
    jitter = np.random.default_rng(0).random(COUNT)
    for rate, column in zip(RATES, counts.T, strict=True):
        uniform = stats.poisson.cdf(column, rate) - jitter * stats.poisson.pmf(column, rate)
        assert stats.kstest(uniform, "uniform").pvalue > 1e-3


@pytest.mark.sampled(2)
@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
def test_samples_are_those_of_jit(impl, x64):
    def f(key):
        keys = random.split(key, 2)
        shapes = jnp.array([*SHAPES, 0, np.nan])
        counts = random.poisson(key, jnp.float32([*RATES, 0, np.nan])) if impl != "rbg" else None
        return jax.vmap(lambda key: random.gamma(key, shapes))(keys), counts

    assert_like_jit(strict, f, random.key(1, impl=impl), tolerance=1e-9)


def test_a_sample_does_not_depend_on_its_batch():
    keys, draw = (
        random.split(KEY, 3),
        lambda key: (random.gamma(key, np.float32(SHAPES)), random.poisson(key, RATES)),
    )
    for together, alone in zip(strict(jax.vmap(draw))(keys), strict(draw)(keys[1]), strict=True):
        assert_same_bits(together[1], alone)


def test_the_gradient_of_gamma_keeps_the_quantile(x64):
    shapes = SHAPES[1:5]
    samples, slopes = strict(lambda a: jax.jvp(lambda a: random.gamma(KEY, a), [a], [jnp.ones(4)]))(
        shapes
    )
    quantiles = special.gammainc(shapes, samples)
    above, below = (special.gammaincinv(shapes + step, quantiles) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(slopes, (above - below) / 2e-6, rtol=1e-6)
