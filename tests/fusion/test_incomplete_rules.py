"""`fuse` runs JAX's incomplete gamma and beta functions on our kernels."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import special

import jax_ops as jo
from forced import assert_like_jit
from support.helpers import assert_same_bits, our_calls

strict = functools.partial(jo.fuse, strict=True)
VALUES = np.array([0.0, -0.0, 0.3, 0.5, 1, 2.5, 40, -1, np.inf, -np.inf, np.nan])


@pytest.mark.slow
@pytest.mark.parametrize("is_strict", [False, True])
def test_they_keep_jaxs_edge_values(is_strict, x64):
    def all_four(a, b, x):
        # What `igamma` gives for an infinite a has changed between versions of JAX.
        finite = jnp.where(a == np.inf, 1, a)
        gammas = lax.igamma(finite, x), lax.igammac(finite, x), lax.igamma_grad_a(a, x)
        return *gammas, lax.betainc(a, b, x)

    operands = [grid.ravel() for grid in np.meshgrid(VALUES, VALUES, VALUES)]
    fuse = functools.partial(jo.fuse, strict=is_strict)
    assert_like_jit(fuse, all_four, *operands, tolerance=1e-12)


def test_strict_mode_has_the_bits_of_our_ops():
    a, x = np.float32([0.5, 40, 8000]), np.float32([0.1, 38, 7950])

    def results(m, a, x):
        in_a = jax.grad(lambda a: m.gammainc(a, x).sum())(a)
        return m.gammainc(a, x), m.gammaincc(a, x), in_a, m.betainc(a, x, np.float32(0.5))

    fused = strict(functools.partial(results, special))(a, x)
    for got, want in zip(fused, jax.jit(functools.partial(results, jo))(a, x), strict=True):
        assert_same_bits(got, want)


def test_the_default_mode_takes_them_for_speed():
    x = np.linspace(0.1, 0.9, 4096, dtype=np.float32)
    for function in (lax.igamma, lax.igammac, lax.igamma_grad_a, lambda a, x: lax.betainc(a, a, x)):
        assert our_calls(jo.fuse(function), x, x) == 1


@pytest.mark.slow
def test_numpyros_distribution_functions(x64):
    from numpyro import distributions as d

    def differentiable(a, x):
        truncated = d.TruncatedDistribution(d.StudentT(3.0, a, 2.0), low=0.0, high=9.0)
        return d.Gamma(a, 2.0).cdf(x) + truncated.log_prob(x)

    def results(a, x):
        cdfs = d.Beta(a, 3.0).cdf(x), d.StudentT(a).cdf(x), d.Poisson(a).cdf(np.arange(3))
        return cdfs, differentiable(a, x), jax.grad(lambda a: differentiable(a, x).sum())(a)

    operands = np.array([0.5, 2, 7]), np.array([0.1, 0.5, 0.9])
    assert_like_jit(strict, results, *operands, tolerance=1e-9)
